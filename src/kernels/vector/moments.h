#pragma once

#include <cstdint>

// The two passes of a norm over the channels of an image: finding sums, and rescaling.

namespace tensorgraft {

/// For each channel, the sum of its elements' distances from a pivot, and that of their squares. In doubles,
/// and with a pivot that is one of the elements, the two give a variance that cancellation does not spoil.
struct MomentSums {
  const double* pivots;
  double* distances;
  double* squares;

  MomentSums from(int64_t channel) const {
    return {pivots + channel, distances + channel, squares + channel};
  }
};

/// Adds to the sums of one channel.
void add_moments_of_row(const float* row, int64_t count, const MomentSums& sums);

/// Adds to the sums of a channel for each column.
void add_moments_of_columns(const float* matrix, int64_t rows, int64_t columns, const MomentSums& sums);

/// out = (in - center) * factor + offset
void rescale_row(const float* in, float* out, int64_t count, float center, float factor, float offset);

/// The same, with one of each for every column.
void rescale_columns(const float* in, float* out, int64_t rows, int64_t columns, const float* centers,
                     const float* factors, const float* offsets);

}  // namespace tensorgraft
