#pragma once

#include <cstdint>

#include "kernels/vector/mask_math.h"

// Loops over attention scores that lie transposed: a row for each key, and a column for each query. So a
// softmax runs down the columns, and never across the lanes of a vector. Every matrix here has rows of
// `panel_width()` floats, of which `queries`, rounded up to whole vectors, are used.

namespace tensorgraft {

/// The floats in a vector, under the SIMD target in use.
int64_t vector_lanes();

/// A product is quickest if its rows are a multiple of this.
inline constexpr int64_t kScoreRows = 24;

/// c = a * b, or c += a * b. The products here are so shallow that the setting up of the general tile, with
/// its epilogue and its tables, would cost a tenth of their time.
struct ColumnProduct {
  const float* a;
  int64_t a_row_stride;
  int64_t a_depth_stride;
  int64_t rows;
  int64_t depth;
  const float* b;
  float* c;
  int64_t queries;
  bool accumulate;
};

void multiply_columns(const ColumnProduct& product);

/// Some keys' products with some queries, and what makes scores of them. Each part of that may be left out.
struct ScoreBlock {
  float* scores = nullptr;
  int64_t keys = 0;
  int64_t queries = 0;

  float factor = 1;
  const float* key_mask = nullptr;  ///< One addend for each key.
  const float* mask = nullptr;      ///< A row of addends for each key, or one for all if the step is 0.
  int64_t mask_step = 0;

  /// Key k, counted from `first_key`, gets row `k / grid_width` of the one and `k % grid_width` of the other.
  const float* coarse = nullptr;
  const float* fine = nullptr;
  int64_t grid_width = 1;
  int64_t first_key = 0;

  /// A row for every four keys, whose words hold a byte for each of them.
  const float* keep = nullptr;
  KeepMode keep_mode = KeepMode::kHides;
  /// A row of each query's first visible key, and a row of its first hidden one, counted within the block.
  const float* limits = nullptr;
};

/// Lines to bring into the cache meanwhile: `rows` runs of `floats` that start `stride` apart.
struct Upcoming {
  const float* data = nullptr;
  int64_t rows = 0;
  int64_t floats = 0;
  int64_t stride = 0;
};

/// The softmax of each column so far, and the `rows` rows of values that it has weighted.
struct RunningColumns {
  float* peaks;
  float* sums;
  float* values;
  int64_t rows;
};

/// Turns the block into exp(score - peak) in place, with weights below 1e-31 as zeros. Values that were
/// weighted under the previous peaks are scaled to the new ones, unless the block is the first.
void continue_softmax(const ScoreBlock& block, const RunningColumns& state, bool is_first,
                      const Upcoming& upcoming);

/// Copies rows that start `stride` apart so that they lie end to end.
void copy_rows(const float* from, int64_t stride, int64_t rows, int64_t columns, float* to);

/// Multiplies each column by its factor.
void scale_columns(float* matrix, int64_t rows, int64_t queries, const float* factors);

}  // namespace tensorgraft
