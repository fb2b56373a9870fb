#pragma once

#include <cstdint>

// Loops over a dense matrix that treat each column apart: the channels of a channels-last image.

namespace tensorgraft {

/// Adds each column's sum to `totals`.
void add_columns(const float* matrix, int64_t rows, int64_t columns, double* totals);

/// Raises `maxima` to each column's largest value, or to NaN if it has one.
void max_columns(const float* matrix, int64_t rows, int64_t columns, float* maxima);

}  // namespace tensorgraft
