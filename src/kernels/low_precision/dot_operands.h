#pragma once

// Loops that put the operands of a DotPanel in shape. They need AVX-512. Floats are rounded to bfloat16 with
// ties to even, and subnormal ones may become zero. Strides are in elements, and floats may be unaligned.

#include <cstdint>
#include <span>

namespace tensorgraft {

void narrow_rows(const void* from, int64_t from_stride, int64_t rows, int64_t columns, uint16_t* to,
                 int64_t to_stride);

/// Makes a panel, of up to `kDotPanelWidth` columns: each two rows become one whose words hold an element of
/// both. Zeros fill the last vector of each row, and the rows up to `padded_rows`. `to` may be `from`.
void narrow_to_panel(const void* from, int64_t from_stride, int64_t rows, int64_t padded_rows,
                     int64_t columns, void* to);

/// Rows that lie in pieces, as a RowGrid's do.
struct ScatteredRows {
  std::span<const uint8_t*> starts;
  std::span<const int64_t> offsets;
  int64_t piece_bytes;  ///< As they lie.
  bool are_floats = false;
  uint8_t flip = 0;  ///< Bytes are taken xor this.
};

/// Joins each row's pieces in `thread_scratch`, where they lie `piece_stride` bytes apart and floats are
/// narrowed. Zeros fill the gaps and the row's last cache line. `starts` then points to the copies.
void join_rows(const ScatteredRows& rows, int64_t piece_stride);

}  // namespace tensorgraft
