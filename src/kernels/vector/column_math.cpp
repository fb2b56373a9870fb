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
HWY_INLINE Vector fold_rows(int64_t rows, Vector start, Read read, Add add) {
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

void add_columns_leaf(const float* matrix, int64_t rows, int64_t columns, const float* centers,
                      double* totals) {
  for (int64_t first = 0; first < rows; first += kBand) {
    for (int64_t column = 0; column < columns; column += kLanes) {
      const int64_t count = std::min(kLanes, columns - column);
      const Vector center = centers != nullptr ? load_up_to(centers + column, count) : splat(0);
      const auto distance = [&](int64_t row) HWY_ATTR {
        return hn::Sub(load_up_to(matrix + (first + row) * columns + column, count), center);
      };
      const auto add_to = [&](double* sums, auto read) HWY_ATTR {
        HWY_ALIGN float lanes[kLanes];
        store(fold_rows(std::min(kBand, rows - first), splat(0), read,
                        [](Vector a, Vector b) HWY_ATTR { return hn::Add(a, b); }),
              lanes);
        for (int64_t i = 0; i < count; ++i) sums[column + i] += lanes[i];
      };
      add_to(totals, distance);
      if (centers == nullptr) continue;
      add_to(totals + columns, [&](int64_t row) HWY_ATTR { return hn::Mul(distance(row), distance(row)); });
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
      store_first(fold_rows(std::min(kBand, rows - first), load_up_to(maxima + column, count), read, larger),
                  maxima + column, count);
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

void max_columns(const float* matrix, int64_t rows, int64_t columns, float* maxima) {
  TENSORGRAFT_DISPATCH(max_columns_leaf)(matrix, rows, columns, maxima);
}

void rescale_columns(const float* in, float* out, int64_t rows, int64_t columns, const float* centers,
                     const float* factors, const float* offsets) {
  TENSORGRAFT_DISPATCH(rescale_columns_leaf)(in, out, rows, columns, centers, factors, offsets);
}

}  // namespace tensorgraft
#endif
