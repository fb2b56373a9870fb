#pragma once

// The leaf loop of a depthwise convolution of bytes. It interleaves the pixels of two or four taps, so that
// one instruction sums all their products.

#include <cstdint>
#include <span>

#include "kernels/low_precision/sum_epilogue.h"

namespace tensorgraft {

/// The channels that are summed at once, which are a vector of bytes and four vectors of sums.
int64_t tap_block_width();

/// Where interleaving leaves a channel among those sums. It works within each 16 bytes.
inline int64_t place_in_tap_block(int64_t channel, int64_t width) {
  return width < 16 ? channel : channel % 16 / 4 * (width / 4) + channel / 16 * 4 + channel % 4;
}

/// sums[i, j] = initial[j] + the sum over t of starts[i][offsets[t] + column + j] * tap t of channel j
struct TapBlock {
  std::span<const uint8_t* const> starts;
  int64_t column;
  std::span<const int64_t> offsets;
  /// For each group of taps, a word at each channel's place. Zeros fill the last group.
  const int32_t* words;
  /// Whether a word holds four int8, for `ByteDots::kFours`, or else two int16.
  bool in_fours;
  const int32_t* initial;
  /// A SumBlock of the most rows for each panel that the block spans.
  int32_t* sums;
};

void multiply_taps(const TapBlock& block);

/// Some output lines of a block of channels under a 3x3 filter, for x86's byte dots. A column of three pixels
/// is interleaved once for all the outputs that read it, and the padding is never written out.
struct SlidingBlock {
  /// For each output line, its three input lines at the block's first channel. Null is a line of padding.
  std::span<const uint8_t* const> lines;
  int64_t channels;  ///< Of the block. Under AVX2, a multiple of 16.
  int64_t pixel_stride;
  int64_t input_width;
  int64_t output_width;
  int64_t stride;  ///< 1 or 2.
  int64_t left_padding;
  uint8_t padding;
  /// For each column of the filter, a group of taps that meet its top, middle, bottom and middle pixel.
  const int32_t* words;
  /// These two have the block's whole width.
  const int32_t* initial;
  PlainCodes codes;
};

void slide_taps(const SlidingBlock& block);

}  // namespace tensorgraft
