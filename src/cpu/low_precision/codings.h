#pragma once

// How steps read the constant scale and zero point of a tensor of 8-bit codes.

#include <optional>

#include "cpu/lowering.h"
#include "kernels/low_precision/quantise_math.h"

namespace tensorgraft {

inline bool is_bytes(DType dtype) { return dtype == DType::kUInt8 || dtype == DType::kInt8; }

/// Whether the scale at this input, and the zero point after it, are left out or suit the kernels.
bool has_plain_coding(const Lowering& l, size_t scale);

/// Nothing if they are left out.
std::optional<ByteCoding> coding_at(const Lowering& l, size_t scale);

}  // namespace tensorgraft
