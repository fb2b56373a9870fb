#pragma once

#include "ops/call.h"

namespace tensorgraft {

/// How a MatMulNBits node stores its weight: for each column, `blocks` blocks of `block_size` codes, low
/// bits first, each block with its own scale and zero point.
struct BlockQuantisation {
  enum Input { kInput, kCodes, kScales, kZeroPoints, kGroups, kBias };

  /// Throws if the attributes are out of range.
  explicit BlockQuantisation(const Call& call);

  /// The bytes of one column's codes, and of its zero points if those are packed.
  int64_t column_bytes() const { return blocks * block_size * bits / 8; }
  int64_t zero_point_bytes() const { return divide_up(blocks * bits, 8); }

  int code(const uint8_t* codes, int64_t index) const {
    return (codes[index * bits / 8] >> (index * bits % 8)) & ((1 << bits) - 1);
  }

  /// Float32 [columns, blocks] from the node's input, which is undefined if it was left out.
  Tensor zero_points(const Tensor& given) const;

  int64_t depth;
  int64_t columns;
  int64_t bits;
  int64_t block_size;
  int64_t blocks;
};

}  // namespace tensorgraft
