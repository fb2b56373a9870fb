#pragma once

#include <cstdint>

// Softmax, or its logarithm, along lines of any length and direction. Input and output may be the same array.

namespace tensorgraft {

/// Along rows that lie one after another.
void softmax_along_rows(bool takes_log, const float* in, float* out, int64_t rows, int64_t columns);

/// Down each column of a matrix whose rows start `stride` apart.
void softmax_down_columns(bool takes_log, const float* in, float* out, int64_t rows, int64_t columns,
                          int64_t stride);

}  // namespace tensorgraft
