#pragma once

#include <string>
#include <vector>

#include "ir/block.h"
#include "rewrite/report.h"

namespace tensorgraft {

/// The name of every pass, in the order in which they are first tried.
std::vector<std::string> pass_names();

/// Rewrites a Session's private copy of the graph for the tuned engine, and leaves every type inferred.
/// Functions must be inlined, the inputs' types set, unfed defaults frozen and the outputs chosen. Afterwards
/// an output may be an input, a constant or the same value as another output.
void prepare_for_tuned_engine(Block& main);

/// The same, without the passes named in `skipped`. Throws if one of those does not exist.
RewriteReport run_passes(Block& main, const std::vector<std::string>& skipped);

}  // namespace tensorgraft
