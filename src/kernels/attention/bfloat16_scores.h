#pragma once

#include <cstdint>

#include "kernels/low_precision/dot_unit.h"

namespace tensorgraft {

/// Attention's two products in bfloat16, for one block of keys at a time. The matrices that it is given are
/// those of score_math.h, with rows of `kDotPanelWidth` floats.
class BFloat16Scores {
 public:
  /// Every matrix, and the block, has room for a multiple of so many rows.
  static constexpr int64_t kRowStep = 32;

  static int64_t bytes_needed(int64_t most_keys, int64_t head_size, int64_t value_size);

  BFloat16Scores(int64_t most_keys, int64_t head_size, int64_t value_size, std::byte* memory);

  /// Rounds a panel's queries in place.
  void prepare_queries(float* queries, int64_t count) const;

  /// Takes a copy of a block, whose rows are contiguous.
  void load(const float* keys, int64_t key_stride, const float* values, int64_t value_stride, int64_t count);

  /// scores = the block's `keys` keys from `first` on, times `count` queries.
  void score(int64_t first, int64_t keys, const float* queries, int64_t count, float* scores) const;

  /// Sets `sums` to those keys' values times `weights`, or adds that to it. It spoils the weights.
  void weigh(int64_t first, int64_t keys, float* weights, int64_t count, float* sums, bool accumulates) const;

 private:
  /// `rows` rows of `depth` elements that start `stride` apart, times the panel's right operand.
  void multiply(const uint16_t* a, int64_t stride, int64_t rows, int64_t depth, DotPanel panel) const;

  DotUnit unit_;
  int64_t head_size_;
  int64_t value_size_;
  int64_t value_stride_;
  float* pairs_;
  uint16_t* keys_;
  uint16_t* values_;  ///< Transposed.
};

}  // namespace tensorgraft
