#pragma once

#include <cstdint>

#include "core/function_ref.h"
#include "core/threads/threads.h"
#include "kernels/vector/mask_math.h"

namespace tensorgraft {

/// Softmax(cap(scale * Q * K^T) + mask + bias) * V for many heads, without ever holding a whole score matrix.
/// Strides are in elements and are the same for every head.
struct Attention {
  /// A matrix's strides. Those of a broadcast axis are 0.
  struct Strides {
    int64_t row = 0;
    int64_t column = 1;
  };

  /// Where one head's matrices start. Those from `mask` on may be null.
  struct Head {
    float* out;             ///< [queries, value_size], with contiguous rows.
    const float* q;         ///< [queries, head_size], with contiguous rows.
    const float* k;         ///< [keys, head_size]
    const float* v;         ///< [keys, value_size]
    const float* mask;      ///< [queries, keys], with a column stride of 0 or 1.
    const float* coarse;    ///< [queries, keys / grid_width]: a bias shared by `grid_width` keys in a row.
    const float* fine;      ///< [queries, grid_width], with contiguous rows: a bias repeated along the keys.
    const uint8_t* keep;    ///< [queries, keys], with a column stride of 0 or 1. See `keep_mode`.
    const int64_t* starts;  ///< [queries, 1]: the keys before this one are hidden.
    const int64_t* ends;    ///< [queries, 1]: the keys from this one on are hidden.
    const float* sink;      ///< [queries, 1]: the score of one more key, whose value is zero.
    /// The numbers of the pieces that hold the keys, and the values, in order. `k` and `v` are then piece 0.
    const int64_t* k_pieces;
    const int64_t* v_pieces;
  };

  /// How keys and values lie in their pools, if they are lists of pieces.
  struct Pieces {
    int64_t length = 0;  ///< 0 if they are not.
    int64_t k_stride = 0;
    int64_t v_stride = 0;
  };

  /// Which rows give zeros in place of NaN.
  enum class Zeroed { kNone, kAnyNaN, kWhollyMasked };

  int64_t heads = 0;
  int64_t queries = 0;
  int64_t keys = 0;
  int64_t head_size = 0;
  int64_t value_size = 0;
  int64_t grid_width = 1;
  Strides out, q, k, v, mask, coarse, fine, keep, starts, ends, sink;
  float scale = 1;
  /// If not 0, cap(x) is softcap * tanh(x / softcap).
  float softcap = 0;
  Zeroed zeroed = Zeroed::kNone;
  KeepMode keep_mode = KeepMode::kHides;
  /// Each run of this many heads has the same keys and values. It divides `heads`.
  int64_t group = 1;
  /// Whether both products may round their operands to bfloat16. The CPU must have the instructions.
  bool allows_bfloat16 = false;
  Pieces pieces;

  /// The keys before every query's start, and from every query's end on, are not read. A NaN or an infinity
  /// in any other does what it does in the formula, even if it has no weight. `keys` must not be 0. Uses
  /// `thread_scratch`.
  void run(FunctionRef<Head(int64_t head)> locate, const Threads& threads) const;
};

}  // namespace tensorgraft
