#pragma once

#include "ir/block.h"

namespace tensorgraft {

/// The input that `pick_logits` adds: the (row, token) pairs whose logits are wanted, as [wanted, 1, 2].
inline constexpr const char* kWantedInput = "tensorgraft.wanted";

/// Makes an output [wanted, 1, vocabulary]. The tokens are picked as early as they can be, which is usually
/// right after the last attention. The types must have been inferred, and are out of date afterwards.
void pick_logits(Block& main, size_t output);

}  // namespace tensorgraft
