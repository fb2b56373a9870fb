#pragma once

#include <span>

#include "quantise/correlations.h"
#include "quantise/weight_rows.h"

namespace tensorgraft::quantise {

/// The neighbours in a row that share a scale.
inline constexpr int64_t kBlockSize = 32;

/// A matrix as MatMulNBits reads it. A row whose length is no multiple of the block's is padded.
struct BlockWeight {
  int bits = 4;
  WeightPtr codes;   ///< [outputs, blocks, bytes of a block]
  WeightPtr scales;  ///< [outputs, blocks]
  WeightPtr zeros;   ///< [outputs, blocks / 2], packed; null with eight bits, whose zero is 128.
};

/// Rounds to four bits. Each block gets the scale and zero point under which it changes least. With
/// `feedback`, the error of each weight is made up for by those after it. Without, `importance` may say what
/// an error costs in each column.
BlockWeight round_to_nibbles(const WeightRows& rows, std::span<const Feedback> feedback,
                             std::span<const float> importance, const Threads& threads);

BlockWeight round_to_bytes(const WeightRows& rows, const Threads& threads);

}  // namespace tensorgraft::quantise
