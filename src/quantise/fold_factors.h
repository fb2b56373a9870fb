#pragma once

// A norm, or a layer with a ReLU, can multiply each channel of its result by a positive factor for nothing.

#include "ir/block.h"

namespace tensorgraft::quantise {

/// Whether the value is such a result, and has no more than so many readers.
bool can_fold_factors(Value& value, size_t readers, int64_t channels, bool is_image);

/// Removes a Mul by such factors, if the nodes before it can apply them.
void fold_factors(Node& mul, bool is_image);

}  // namespace tensorgraft::quantise
