#include "kernels/low_precision/row_grid.h"

#include <algorithm>

namespace tensorgraft {

void RowGrid::locate(const uint8_t* data, int64_t first, int64_t count, const uint8_t** starts) const {
  const int64_t stride = strides.back();
  for (int64_t done = 0; done < count;) {
    const uint8_t* start = data;
    int64_t rest = first + done;
    const int64_t end = std::min(count, done + sizes.back() - rest % sizes.back());
    for (size_t axis = sizes.size(); axis-- > 0; rest /= sizes[axis])
      start += rest % sizes[axis] * strides[axis];
#pragma GCC unroll 4
    for (; done < end; ++done, start += stride) starts[done] = start;
  }
}

}  // namespace tensorgraft
