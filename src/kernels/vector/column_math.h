#pragma once

#include <cstdint>

// Loops over a dense matrix that treat each column apart: the channels of a channels-last image.

namespace tensorgraft {

/// Adds each column's sum to `totals`. Given `centers`, it sums the distances from those, and adds the sums
/// of their squares to as many totals more.
void add_columns(const float* matrix, int64_t rows, int64_t columns, const float* centers, double* totals);

/// Raises `maxima` to each column's largest value, or to NaN if it has one.
void max_columns(const float* matrix, int64_t rows, int64_t columns, float* maxima);

/// out = (in - centers) * factors + offsets, with one of each for every column.
void rescale_columns(const float* in, float* out, int64_t rows, int64_t columns, const float* centers,
                     const float* factors, const float* offsets);

}  // namespace tensorgraft
