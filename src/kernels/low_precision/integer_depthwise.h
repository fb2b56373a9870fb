#pragma once

#include <cstdint>
#include <vector>

#include "kernels/low_precision/integer_gemm.h"

namespace tensorgraft {

/// Dense channels-last images under a 3x3 filter without dilation. Each pair is a height and a width.
struct SlidingWindow {
  int64_t images;
  int64_t input[2];
  int64_t output[2];
  int64_t strides[2];
  int64_t padding[2];  ///< Before the first pixel.
};

/// The filters of a depthwise convolution of bytes.
class PackedByteTaps {
 public:
  /// `filters` has a row for each tap and a column for each channel.
  PackedByteTaps(const ByteMatrix& filters, PerLine<uint8_t> zeros);

  /// Column j sums byte j of each piece of a row times the filter's tap. The left operand is unsigned, with
  /// one zero point and with slack. The product's `b_zero` is not read.
  void multiply(const IntegerProduct& product, const RowGrid& rows, const Threads& threads) const;

  /// A quicker way for a filter of nine taps, which needs no padded copy and no slack. Returns false, and
  /// leaves the result to `multiply`, unless the CPU, the taps, the window and the epilogue all suit it.
  bool slide(const IntegerProduct& product, const SlidingWindow& window, const Threads& threads) const;

 private:
  int64_t channels_;
  int64_t group_ = 2;  ///< The taps of a channel that share a 32-bit lane: two halves, or four bytes.
  int64_t groups_;
  std::vector<int32_t>
      words_;  ///< The taps less their zero points, as [blocks, groups, channels of a block].
  std::vector<int32_t> columns_;  ///< The same with a group for each column, if the filter can slide.
  std::vector<int32_t> tap_sums_;
};

}  // namespace tensorgraft
