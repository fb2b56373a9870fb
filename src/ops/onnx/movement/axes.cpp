#include "ops/onnx/movement/axes.h"

#include <algorithm>
#include <numeric>

#include "core/memory/limits.h"
#include "ops/call.h"

namespace tensorgraft {

AxisExtents extents_around(IntSpan shape, int axis) {
  return {element_count(shape.first(axis)), shape[axis], element_count(shape.subspan(axis + 1))};
}

std::vector<int> distinct_axes(IntSpan axes, int rank) {
  check_rank(rank);
  std::vector<int> result;
  for (const int64_t given : axes) {
    const int axis = normalize_axis(given, rank);
    if (std::find(result.begin(), result.end(), axis) != result.end()) {
      fail("axis {} appears twice in {}", axis, to_string(axes));
    }
    result.push_back(axis);
  }
  return result;
}

std::vector<bool> axis_mask(IntSpan axes, int rank) {
  std::vector<bool> mask(rank);
  for (const int axis : distinct_axes(axes, rank)) mask[axis] = true;
  return mask;
}

Ints first_axes(size_t count) {
  Ints axes(count);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

}  // namespace tensorgraft
