#include "kernels/vector/moments.h"

#include <algorithm>

#include "kernels/simd/simd.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/vector/moments.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include "kernels/simd/doubles-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tensorgraft::HWY_NAMESPACE {
namespace {

/// Four vectors are in flight, to hide the latency of each addition.
constexpr int kMomentChains = 4;

/// Takes `kCount` vectors of columns at a time from `column` on. Returns the first column that is left.
template <int kCount, class D>
HWY_INLINE int64_t add_moments_down(D d, const float* matrix, int64_t rows, int64_t column, int64_t columns,
                                    const MomentSums& sums) {
  constexpr int64_t kWidth = hn::MaxLanes(D());
  for (; column + kCount * kWidth <= columns; column += kCount * kWidth) {
    hn::Vec<D> pivots[kCount];
    hn::Vec<D> distances[kCount];
    hn::Vec<D> squares[kCount];
#pragma GCC unroll 4
    for (int j = 0; j < kCount; ++j) {
      pivots[j] = hn::LoadU(d, sums.pivots + column + j * kWidth);
      distances[j] = hn::LoadU(d, sums.distances + column + j * kWidth);
      squares[j] = hn::LoadU(d, sums.squares + column + j * kWidth);
    }
    for (int64_t row = 0; row < rows; ++row) {
#pragma GCC unroll 4
      for (int j = 0; j < kCount; ++j) {
        const auto x = hn::Sub(load_floats_as(d, matrix + row * columns + column + j * kWidth), pivots[j]);
        distances[j] = hn::Add(distances[j], x);
        squares[j] = hn::MulAdd(x, x, squares[j]);
      }
    }
#pragma GCC unroll 4
    for (int j = 0; j < kCount; ++j) {
      hn::StoreU(distances[j], d, sums.distances + column + j * kWidth);
      hn::StoreU(squares[j], d, sums.squares + column + j * kWidth);
    }
  }
  return column;
}

}  // namespace

void add_moments_of_row_leaf(const float* row, int64_t count, const MomentSums& sums) {
  // The row is read as a matrix, each of whose columns has the same pivot.
  constexpr int64_t kColumns = kMomentChains * hn::MaxLanes(Doubles());
  double pivots[kColumns];
  double distances[kColumns] = {};
  double squares[kColumns] = {};
  std::fill_n(pivots, kColumns, *sums.pivots);
  add_moments_down<kMomentChains>(Doubles(), row, count / kColumns, 0, kColumns,
                                  {pivots, distances, squares});
  double distance = 0;
  double square = 0;
  for (int64_t i = 0; i < kColumns; ++i) {
    const int64_t at = count / kColumns * kColumns + i;
    const double x = at < count ? row[at] - pivots[i] : 0;
    distance += distances[i] + x;
    square += squares[i] + x * x;
  }
  *sums.distances += distance;
  *sums.squares += square;
}

void add_moments_of_columns_leaf(const float* matrix, int64_t rows, int64_t columns, const MomentSums& sums) {
  // A band of rows stays in the cache while it is walked a few vectors at a time.
  constexpr int64_t kBandRows = 32;
  for (int64_t band = 0; rows > 0; rows -= band, matrix += band * columns) {
    band = std::min(kBandRows, rows);
    int64_t column = add_moments_down<kMomentChains>(Doubles(), matrix, band, 0, columns, sums);
    column = add_moments_down<1>(Doubles(), matrix, band, column, columns, sums);
    add_moments_down<1>(hn::CappedTag<double, 1>(), matrix, band, column, columns, sums);
  }
}

void rescale_row_leaf(const float* in, float* out, int64_t count, float center, float factor, float offset) {
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes)
    store(hn::MulAdd(hn::Sub(load(in + i), splat(center)), splat(factor), splat(offset)), out + i);
  for (; i < count; ++i) out[i] = (in[i] - center) * factor + offset;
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

void add_moments_of_row(const float* row, int64_t count, const MomentSums& sums) {
  TENSORGRAFT_DISPATCH(add_moments_of_row_leaf)(row, count, sums);
}

void add_moments_of_columns(const float* matrix, int64_t rows, int64_t columns, const MomentSums& sums) {
  TENSORGRAFT_DISPATCH(add_moments_of_columns_leaf)(matrix, rows, columns, sums);
}

void rescale_row(const float* in, float* out, int64_t count, float center, float factor, float offset) {
  TENSORGRAFT_DISPATCH(rescale_row_leaf)(in, out, count, center, factor, offset);
}

void rescale_columns(const float* in, float* out, int64_t rows, int64_t columns, const float* centers,
                     const float* factors, const float* offsets) {
  TENSORGRAFT_DISPATCH(rescale_columns_leaf)(in, out, rows, columns, centers, factors, offsets);
}

}  // namespace tensorgraft
#endif
