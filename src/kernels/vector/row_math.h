#pragma once

#include <cstdint>

// Loops that reduce along a contiguous row. Input and output may be the same array.

namespace tensorgraft {

void softmax_rows(const float* in, float* out, int64_t rows, int64_t columns);

/// (x - mean) / sqrt(variance + epsilon) * scale + bias along each row.
struct RowNorm {
  const float* scale = nullptr;
  const float* bias = nullptr;  ///< May be null.
  float epsilon = 0;
  bool centered = true;  ///< False takes the mean as 0, which gives the root-mean-square norm.
};

void normalize_rows(const RowNorm& norm, const float* in, float* out, int64_t rows, int64_t columns);

/// Whether `rows` runs of `columns` floats that start `stride` apart hold no NaN and no magnitude over
/// `limit`.
bool are_within(float limit, const float* data, int64_t rows, int64_t columns, int64_t stride);

/// The sum of a row's exp(score - peak).
struct SoftmaxSum {
  float peak;
  float sum;
};

/// Turns each score into exp(score - peak) in place. The peak is finite even if every score is -inf.
SoftmaxSum exponentiate_row(float* scores, int64_t count);

/// A row whose element i is `coarse[i / width * coarse_stride] + fine[i % width]`.
struct GridRow {
  const float* coarse;
  int64_t coarse_stride;
  const float* fine;
  int64_t width;
};

/// Adds `count` elements of the grid, from `first` on, to `row`.
void add_grid(const GridRow& grid, int64_t first, int64_t count, float* row);

/// out[i] = scale * dot(x, row i), for `rows` rows of `depth` floats that start `stride` apart.
void dot_rows(const float* x, const float* matrix, int64_t rows, int64_t depth, int64_t stride, float scale,
              float* out);

/// out = the sum of row i times weights[i], for `rows` rows of `columns` floats that start `stride` apart.
void weigh_rows(const float* weights, const float* matrix, int64_t rows, int64_t columns, int64_t stride,
                float* out);

}  // namespace tensorgraft
