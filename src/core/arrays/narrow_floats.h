#pragma once

#include <cstddef>
#include <cstdint>

#include "core/arrays/convert.h"

namespace tensorgraft {

/// Reads floats of fewer than 32 bits, all of which a float holds exactly.
void widen_floats(DType dtype, const std::byte* from, float* to, int64_t count);

/// Writes floats of fewer than 32 bits, rounding once, to nearest with ties to even.
void narrow_floats(const float* from, DType dtype, std::byte* to, int64_t count,
                   const ConvertOptions& options);
void narrow_floats(const double* from, DType dtype, std::byte* to, int64_t count,
                   const ConvertOptions& options);

}  // namespace tensorgraft
