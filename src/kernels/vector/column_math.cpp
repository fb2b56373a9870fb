#include "kernels/vector/column_math.h"

#include <algorithm>

#include "kernels/simd/simd.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/vector/column_math.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include "kernels/simd/vector-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tensorgraft::HWY_NAMESPACE {

namespace {

/// A band of rows stays in the cache while it is walked a vector at a time, and is short enough to sum in
/// float.
constexpr int64_t kBand = 64;

/// Folds a vector of columns from `start` on. Four rows are in flight, to hide the latency of `add`.
template <class Read, class Add>
HWY_INLINE Vector fold_band(int64_t rows, Vector start, Read read, Add add) {
  Vector parts[4] = {start, start, start, start};
  int64_t row = 0;
  for (; row + 4 <= rows; row += 4) {
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) parts[i] = add(parts[i], read(row + i));
  }
  for (; row < rows; ++row) parts[0] = add(parts[0], read(row));
  return add(add(parts[0], parts[1]), add(parts[2], parts[3]));
}

HWY_INLINE Vector load_up_to(const float* from, int64_t count) {
  return count == kLanes ? load(from) : load_first(from, count);
}

}  // namespace

void add_columns_leaf(const float* matrix, int64_t rows, int64_t columns, double* totals) {
  const auto add = [](Vector a, Vector b) HWY_ATTR { return hn::Add(a, b); };
  for (int64_t first = 0; first < rows; first += kBand) {
    for (int64_t column = 0; column < columns; column += kLanes) {
      const int64_t count = std::min(kLanes, columns - column);
      const auto read = [&](int64_t row)
                            HWY_ATTR { return load_up_to(matrix + (first + row) * columns + column, count); };
      HWY_ALIGN float lanes[kLanes];
      store(fold_band(std::min(kBand, rows - first), splat(0), read, add), lanes);
      for (int64_t i = 0; i < count; ++i) totals[column + i] += lanes[i];
    }
  }
}

void max_columns_leaf(const float* matrix, int64_t rows, int64_t columns, float* maxima) {
  const auto larger = [](Vector a, Vector b)
                          HWY_ATTR { return hn::IfThenElse(hn::Eq(b, b), at_least(a, b), b); };
  for (int64_t first = 0; first < rows; first += kBand) {
    for (int64_t column = 0; column < columns; column += kLanes) {
      const int64_t count = std::min(kLanes, columns - column);
      const auto read = [&](int64_t row)
                            HWY_ATTR { return load_up_to(matrix + (first + row) * columns + column, count); };
      store_first(fold_band(std::min(kBand, rows - first), load_up_to(maxima + column, count), read, larger),
                  maxima + column, count);
    }
  }
}

}  // namespace tensorgraft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensorgraft {

void add_columns(const float* matrix, int64_t rows, int64_t columns, double* totals) {
  TENSORGRAFT_DISPATCH(add_columns_leaf)(matrix, rows, columns, totals);
}

void max_columns(const float* matrix, int64_t rows, int64_t columns, float* maxima) {
  TENSORGRAFT_DISPATCH(max_columns_leaf)(matrix, rows, columns, maxima);
}

}  // namespace tensorgraft
#endif
