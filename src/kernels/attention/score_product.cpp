#include "kernels/attention/score_math.h"
#include "kernels/simd/simd.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/attention/score_product.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include "kernels/simd/vector-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tensorgraft::HWY_NAMESPACE {
namespace {

constexpr int64_t kWidth = kPanelVectors * kLanes;

#define TENSORGRAFT_EACH_SUM                              \
  _Pragma("GCC unroll 8") for (int i = 0; i < kRows; ++i) \
      _Pragma("GCC unroll 4") for (int j = 0; j < kUsed; ++j)

/// Multiplies tiles of `kRows` rows from `row` on, and then lower ones for what is left.
template <int kRows, int kUsed>
HWY_NOINLINE void multiply_from(const ColumnProduct& p, int64_t row) {
  const int64_t across = p.a_row_stride;
  const int64_t along = p.a_depth_stride;
  const float* const b_end = p.b + p.depth * kWidth;
  for (; row + kRows <= p.rows; row += kRows) {
    float* const c = p.c + row * kWidth;
    Vector sums[kRows][kUsed];
    TENSORGRAFT_EACH_SUM sums[i][j] = splat(0);
    const float* a = p.a + row * across;
    for (const float* b = p.b; b != b_end; b += kWidth, a += along) {
      Vector panel_row[kUsed];
#pragma GCC unroll 4
      for (int j = 0; j < kUsed; ++j) panel_row[j] = load(b + j * kLanes);
      TENSORGRAFT_EACH_SUM sums[i][j] = hn::MulAdd(splat(a[i * across]), panel_row[j], sums[i][j]);
    }
    // Added last, a total that has grown large rounds the block's sum once and not each of its terms.
    if (p.accumulate) {
      TENSORGRAFT_EACH_SUM sums[i][j] = hn::Add(sums[i][j], load(c + i * kWidth + j * kLanes));
    }
    TENSORGRAFT_EACH_SUM store(sums[i][j], c + i * kWidth + j * kLanes);
  }
  if constexpr (kRows > 1) {
    if (row < p.rows) multiply_from<(kRows > 4 ? 4 : kRows / 2), kUsed>(p, row);
  }
}

#undef TENSORGRAFT_EACH_SUM

template <int kUsed = kPanelVectors>
void multiply_vectors(const ColumnProduct& p) {
  if constexpr (kUsed > 1) {
    if (p.queries <= (kUsed - 1) * kLanes) return multiply_vectors<kUsed - 1>(p);
  }
  // A narrower panel leaves registers for more rows.
  multiply_from<(kUsed == kPanelVectors ? 6 : 8), kUsed>(p, 0);
}

}  // namespace

void multiply_columns_leaf(const ColumnProduct& p) { multiply_vectors(p); }

}  // namespace tensorgraft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensorgraft {

void multiply_columns(const ColumnProduct& product) { TENSORGRAFT_DISPATCH(multiply_columns_leaf)(product); }

}  // namespace tensorgraft
#endif
