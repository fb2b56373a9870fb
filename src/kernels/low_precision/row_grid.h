#pragma once

#include <cstdint>

#include "core/arrays/shape.h"

namespace tensorgraft {

/// Where the rows of a left operand lie, in bytes. They start on a grid, and each is pieces at the same
/// offsets from its start: a matrix is one axis and one piece, and the windows of padded images are more.
struct RowGrid {
  Ints sizes;
  Ints strides;
  Ints offsets = {0};
  /// Whether the bytes after a piece, up to a whole vector, may be read.
  bool has_slack = false;

  int64_t rows() const { return element_count(sizes); }

  /// Sets `starts[i]` to the start of row `first + i`.
  void locate(const uint8_t* data, int64_t first, int64_t count, const uint8_t** starts) const;
};

}  // namespace tensorgraft
