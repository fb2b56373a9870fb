#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/blocks/rounded_groups.h"

namespace tensorgraft {

/// `RoundedTiles::width` columns of 4- or 8-bit codes, with a column in each 32-bit lane of a vector. A word
/// holds four consecutive codes in its bytes, or if they have 4 bits the next four in the upper halves.
struct CodePanel {
  int bits = 0;
  int64_t group_size = 0;
  int64_t groups = 0;
  int groups_per_block_log2 = 0;
  /// Whether the scales are all exact in bfloat16, and so lie two in a word: those of one lane in an even
  /// vector, below, and in the next.
  bool has_short_scales = false;
  const std::byte* codes = nullptr;
  const std::byte* scales = nullptr;     ///< [blocks, width]
  const uint8_t* zero_points = nullptr;  ///< Likewise; null means the middle code.
  const float* bias = nullptr;           ///< [width]
};

/// Where a tile's sums go: out = sums * factors + residual. Those two may be null.
struct TileStore {
  int64_t rows;
  int64_t columns;
  int64_t stride;        ///< Of `out` and `residual`.
  const float* factors;  ///< Laid out as the sums are.
  const float* residual;
  float* out;
};

/// The leaf loops of a product of rounded rows with a CodePanel. Sums are dense rows of `width` floats. A
/// group's sum is an exact integer, and the groups are added up in one order, so a row's result is the same
/// in every tile.
struct RoundedTiles {
  static constexpr int64_t kMostRows = 8;
  static constexpr int64_t kMostWidth = 32;

  int64_t lanes;
  int64_t width;
  int64_t rows;  ///< The most in a tile.
  /// `a` has the first group of each of the `rows` rows, then the second of each, and so on.
  void (*multiply)(const RoundedGroup* a, int64_t rows, const CodePanel& panel, float* sums);
  /// For a row that cannot be rounded: each weight is decoded as the formula has it.
  void (*multiply_plainly)(const float* a, int64_t depth, const CodePanel& panel, float* sums);
  void (*store)(const float* sums, const TileStore& to);
};

/// For the SIMD target and the instructions in use.
RoundedTiles rounded_tiles();

}  // namespace tensorgraft
