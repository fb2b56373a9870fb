#pragma once

#include <cstdint>

#include "core/function_ref.h"
#include "core/threads.h"

namespace tensorgraft {

/// Softmax(scale * Q * K^T + mask + bias) * V for many heads, without ever holding a whole score matrix.
/// Strides are in floats and are the same for every head.
struct Attention {
  /// A matrix's strides. Those of a broadcast axis are 0.
  struct Strides {
    int64_t row = 0;
    int64_t column = 1;
  };

  /// Where one head's matrices start. The last three may be null.
  struct Head {
    float* out;           ///< [queries, value_size], with contiguous rows.
    const float* q;       ///< [queries, head_size], with contiguous rows.
    const float* k;       ///< [keys, head_size]
    const float* v;       ///< [keys, value_size]
    const float* mask;    ///< [queries, keys], with a column stride of 0 or 1.
    const float* coarse;  ///< [queries, keys / grid_width]: a bias shared by `grid_width` keys in a row.
    const float* fine;    ///< [queries, grid_width], with contiguous rows: a bias repeated along the keys.
  };

  int64_t heads = 0;
  int64_t queries = 0;
  int64_t keys = 0;
  int64_t head_size = 0;
  int64_t value_size = 0;
  int64_t grid_width = 1;
  Strides out, q, k, v, mask, coarse, fine;
  float scale = 1;
  /// Whether a row whose probabilities would be NaN, as when all its keys are masked, gives zeros.
  bool zero_masked_rows = false;

  /// `keys` must not be 0. Uses `thread_scratch`.
  void run(FunctionRef<Head(int64_t head)> locate, const Threads& threads) const;
};

}  // namespace tensorgraft
