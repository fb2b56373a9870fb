#pragma once

// ExpertMatMul, the engine's product of each token with the quantised matrices of the experts that it chose.

#include "core/arrays/shape.h"

namespace tensorgraft {

/// How QMoE stores one projection: for each expert and each column, `depth` codes, low bits first.
struct ExpertCodes {
  /// The rows are [tokens, 1 or k, depth] and the choices [tokens, k]. The result is [tokens, k, columns].
  enum Input { kRows, kChoices, kCodes, kScales, kZeroPoints };

  /// From the shapes of the codes and the scales. Throws if they do not fit each other.
  ExpertCodes(int64_t code_bits, IntSpan codes, IntSpan scales);

  /// Scales of rank 2 are one to a column, and their zero points are then packed across the columns.
  Ints zero_point_shape() const;
  int code(const uint8_t* packed, int64_t index) const {
    return (packed[index * bits / 8] >> (index * bits % 8)) & ((1 << bits) - 1);
  }
  /// `packed` is null if the node has no zero points.
  int zero_point(const uint8_t* packed, int64_t expert, int64_t column, int64_t block) const;
  /// Throws unless there is such an expert.
  int64_t checked(int64_t expert) const;

  int64_t bits;
  int64_t experts = 0;
  int64_t columns = 0;
  int64_t depth = 0;
  int64_t blocks = 1;  ///< Of each column, each with a scale of its own.
  bool has_blocks;
};

}  // namespace tensorgraft
