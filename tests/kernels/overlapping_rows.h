#pragma once

#include "kernels/low_precision/row_grid.h"

namespace tensorgraft {

/// A left operand like a convolution's: the pieces of a row overlap those of the next rows, and there is a
/// gap after each line of rows.
struct OverlappingRows {
  int64_t rows;
  int64_t lines;
  int64_t piece;
  int64_t pieces;

  int64_t elements() const { return (rows + lines + 2 * pieces - 3) * piece; }
  int64_t index(int64_t row, int64_t k) const { return (row + row / (rows / lines) + k / piece) * piece + k; }

  RowGrid grid(int64_t element_bytes) const {
    const int64_t bytes = piece * element_bytes;
    RowGrid result = {{lines, rows / lines}, {(rows / lines + 1) * bytes, bytes}, {}};
    for (int64_t t = 0; t < pieces; ++t) result.offsets.push_back(2 * t * bytes);
    return result;
  }
};

}  // namespace tensorgraft
