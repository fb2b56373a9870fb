#pragma once

// Which passes run, for the tuned engine and for a file.

#include <string>
#include <vector>

#include "rewrite/stages.h"

namespace tensorgraft {

Stages engine_stages();

/// Each stage writes only what `opset` has. The second is there with `fuse`.
Stages file_stages(int opset, bool fuse);

/// Rewrites a Session's private copy of the graph for the tuned engine, and leaves every type inferred.
/// Functions must be inlined, the inputs' types set, unfed defaults frozen and the outputs chosen. Afterwards
/// an output may be an input, a constant or the same value as another output.
void prepare_for_tuned_engine(Block& main);

/// For a node of a graph so prepared, the labels of the model's nodes that went into it.
std::vector<std::string> sources_of(const Node& node);

/// Records that the node's step does an earlier node's work too.
void prepend_sources(Node& node, const Node& earlier);

}  // namespace tensorgraft
