#pragma once

#include <cstdint>

// Arithmetic on runs of channels that may be much shorter than a vector. Strides are in floats.

namespace tensorgraft {

/// Adds each of `runs` runs of `length` floats to its counterpart in `sums`.
void add_runs(const float* in, int64_t in_stride, int64_t runs, int64_t length, float* sums,
              int64_t sum_stride);

/// Multiplies each of `runs` runs that lie end to end by the `length` factors.
void scale_runs(const float* in, const float* factors, int64_t runs, int64_t length, float* out);

}  // namespace tensorgraft
