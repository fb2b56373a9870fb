#pragma once

#include <cstdint>

namespace tensorgraft {

/// `width` columns of block-quantised codes. A 32-bit word holds consecutive codes of one column, and the
/// columns' words lie side by side, so that one shift and one mask give a row of the panel.
struct BlockPanel {
  int bits = 0;
  int64_t block_size = 0;
  int64_t blocks = 0;
  int64_t width = 0;
  const uint32_t* words = nullptr;
  const float* scales = nullptr;       ///< [blocks, width]
  const float* zero_points = nullptr;  ///< Likewise; null means the middle code.

  int64_t words_per_column() const { return blocks * block_size * bits / 32; }
};

/// Writes `count` rows from `first` on as floats. `first` is a multiple of 16, and `count` is rounded up to
/// whole words.
void decode_block_panel(const BlockPanel& panel, int64_t first, int64_t count, float* to);

/// One row of the left operand, padded with zeros to whole blocks.
struct PreparedRow {
  float* values;
  float* block_sums;
  /// Whether the zero points may be taken off a block's sum, and not off each code. The two terms then
  /// cancel, which would lose the other values beside one that is far larger.
  bool is_even = false;
};

/// Finds whether the row is even. If so, sums the blocks of the values, and scales those in place for panels
/// like this one.
void prepare_row(const BlockPanel& panel, PreparedRow& row);

/// Writes `width` sums of the row times the panel, decoding it in registers.
void multiply_block_panel(const PreparedRow& a, const BlockPanel& panel, float* sums);

}  // namespace tensorgraft
