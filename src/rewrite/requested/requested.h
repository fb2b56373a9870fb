#pragma once

// Passes that suit other runtimes or change values, and so run only when they are named.

#include <string>
#include <vector>

#include "rewrite/stages.h"

namespace tensorgraft {

std::vector<std::string> requested_pass_names();

/// Adds a stage for each of `names` that is such a pass, in their order. Those that have a limit take another
/// after a colon, as in "split_large_kernels:64".
void add_requested_stages(Stages& stages, const std::vector<std::string>& names, int opset);

}  // namespace tensorgraft
