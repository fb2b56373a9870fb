#pragma once

#include <vector>

#include "core/arrays/shape.h"

namespace tensorgraft {

/// A dense array seen as [outer, size, inner].
struct AxisExtents {
  int64_t outer = 1;
  int64_t size = 1;
  int64_t inner = 1;

  /// The lines along the middle axis: how many there are, and where one starts.
  int64_t lines() const { return outer * inner; }
  int64_t line_start(int64_t line) const { return line / inner * size * inner + line % inner; }
};

/// The extents with `axis` in the middle.
AxisExtents extents_around(IntSpan shape, int axis);

/// The axes counted from the front, in the order given. Throws if one is out of range or comes twice.
std::vector<int> distinct_axes(IntSpan axes, int rank);

/// Whether each axis of the rank is among `axes`, which are checked as by `distinct_axes`.
std::vector<bool> axis_mask(IntSpan axes, int rank);

/// 0, 1, ..., count - 1.
Ints first_axes(size_t count);

}  // namespace tensorgraft
