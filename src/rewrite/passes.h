#pragma once

// Which passes run, for the tuned engine and for a file.

#include <string>
#include <vector>

#include "rewrite/stages.h"

namespace tensorgraft {

/// Without `fuses_integers`, quantised layers stay in the standard operators that they were written in.
Stages engine_stages(bool fuses_integers = true);

/// Each stage writes only what `opset` has. The second is there with `fuse`.
Stages file_stages(int opset, bool fuse);

/// Leaves on each node of a Session's private graph the sources that the report has for it.
void note_sources(Block& main, RewriteReport& report);

/// For a node so noted, the labels of the model's nodes that went into it.
std::vector<std::string> sources_of(const Node& node);

}  // namespace tensorgraft
