#pragma once

#include "ir/block.h"

namespace tensorgraft {

/// Has each GroupQueryAttention or MultiHeadAttention of 16-bit floats work in float32, with the inputs and
/// outputs of `main` that are its cache. Attention widens its keys in any case, and would otherwise copy the
/// whole cache at each step to do so. The types must have been inferred, and stay current.
void widen_caches(Block& main);

}  // namespace tensorgraft
