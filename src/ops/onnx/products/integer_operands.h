#pragma once

// What the 8-bit matrix products and convolutions share.

#include "ops/expansion.h"
#include "ops/inference.h"

namespace tensorgraft {

/// Throws unless the input is int8 or uint8, and its zero point, if given, is of the same type.
void check_byte_operand(const Inference& in, size_t input, size_t zero_point);

/// Throws unless the input, if given, has one element or `count`.
void check_one_or_each(const Inference& in, size_t input, const Dim& count);

/// Quantises sums of products with the scale and zero point that a QLinear operator has as inputs 6 and 7.
Value* requantised(Expansion& e, Value* sums, Value* a_scale, Value* b_scale);

}  // namespace tensorgraft
