#pragma once

#include <vector>

#include "ir/block.h"
#include "tensorgraft/graph.h"

namespace tensorgraft {

/// What the file declares, or for a value without a declaration what inference has found.
std::vector<ValueInfo> input_infos(const Block& block);
std::vector<ValueInfo> output_infos(const Block& block);

}  // namespace tensorgraft
