#include "kernels/column_math.h"

#include <algorithm>

#include "kernels/simd.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/column_math.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include "kernels/vector-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tensorgraft::HWY_NAMESPACE {

void add_columns_leaf(const float* matrix, int64_t rows, int64_t columns, const float* centers,
                      double* totals) {
  // A band of rows is summed in float: it is short enough to stay accurate, and to stay in the cache.
  constexpr int64_t kBand = 32;
  for (int64_t first = 0; first < rows; first += kBand) {
    for (int64_t column = 0; column < columns; column += kLanes) {
      const int64_t count = std::min(kLanes, columns - column);
      const auto read = [&](const float* row) HWY_ATTR {
        return count == kLanes ? load(row + column) : load_first(row + column, count);
      };
      const Vector center = centers != nullptr ? read(centers) : splat(0);
      Vector sum = splat(0);
      for (int64_t row = first; row < std::min(rows, first + kBand); ++row) {
        const Vector x = hn::Sub(read(matrix + row * columns), center);
        sum = hn::Add(sum, centers != nullptr ? hn::Mul(x, x) : x);
      }
      HWY_ALIGN float lanes[kLanes];
      store(sum, lanes);
      for (int64_t i = 0; i < count; ++i) totals[column + i] += lanes[i];
    }
  }
}

void rescale_columns_leaf(const float* in, float* out, int64_t rows, int64_t columns, const float* centers,
                          const float* factors, const float* offsets) {
  for (int64_t row = 0; row < rows; ++row, in += columns, out += columns) {
    int64_t i = 0;
    for (; i + kLanes <= columns; i += kLanes) {
      store(hn::MulAdd(hn::Sub(load(in + i), load(centers + i)), load(factors + i), load(offsets + i)),
            out + i);
    }
    for (; i < columns; ++i) out[i] = (in[i] - centers[i]) * factors[i] + offsets[i];
  }
}

}  // namespace tensorgraft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensorgraft {

void add_columns(const float* matrix, int64_t rows, int64_t columns, const float* centers, double* totals) {
  TENSORGRAFT_DISPATCH(add_columns_leaf)(matrix, rows, columns, centers, totals);
}

void rescale_columns(const float* in, float* out, int64_t rows, int64_t columns, const float* centers,
                     const float* factors, const float* offsets) {
  TENSORGRAFT_DISPATCH(rescale_columns_leaf)(in, out, rows, columns, centers, factors, offsets);
}

}  // namespace tensorgraft
#endif
