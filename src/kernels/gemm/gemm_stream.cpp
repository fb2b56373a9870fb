// Products with few rows. The hardware fetches several long streams from memory faster than one, by half
// again on a Zen 3, so these read up to four places that lie far apart.

#include <algorithm>

#include "core/memory/memory.h"
#include "kernels/gemm/gemm_panel.h"
#include "kernels/simd/simd.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/gemm/gemm_stream.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include "kernels/simd/vector-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tensorgraft::HWY_NAMESPACE {
namespace {

constexpr int64_t kWidth = kPanelVectors * kLanes;

#define TENSORGRAFT_EACH_SUM                               \
  _Pragma("GCC unroll 6") for (int i = 0; i < kCount; ++i) \
      _Pragma("GCC unroll 4") for (int j = 0; j < kPanelVectors; ++j)

/// One row times `kCount` panels that lie `apart` columns from each other, with all the sums in registers.
template <int kCount>
void multiply_one_row(const StreamedProduct& p, int64_t column, int64_t apart) {
  Vector sums[kCount][kPanelVectors];
  TENSORGRAFT_EACH_SUM sums[i][j] = splat(0);
  const float* b = p.b + column * p.depth;
  for (int64_t k = 0; k < p.depth; ++k, b += kWidth) {
    TENSORGRAFT_EACH_SUM sums[i][j] =
        hn::MulAdd(splat(p.a[k]), load(b + i * apart * p.depth + j * kLanes), sums[i][j]);
  }
  float* const c = p.c + column;
  TENSORGRAFT_EACH_SUM store(sums[i][j], c + i * apart + j * kLanes);
}

/// As `multiply_one_row`, without the rows of the panels that would be multiplied by zero.
template <int kCount>
void multiply_sparse_row(const StreamedProduct& p, int64_t column, int64_t apart) {
  // The hardware cannot foresee the gaps. Fetching further ahead than this fills its queue of loads.
  constexpr int64_t kAhead = 2;
  constexpr int64_t kBlock = 1024;
  Vector sums[kCount][kPanelVectors];
  TENSORGRAFT_EACH_SUM sums[i][j] = splat(0);
  for (int64_t first = 0; first < p.depth; first += kBlock) {
    const float* a = p.a + first;
    const float* b = p.b + column * p.depth + first * kWidth;
    const int64_t size = std::min(kBlock, p.depth - first);
    uint16_t rows[kBlock + kAhead];
    int64_t count = 0;
    for (int64_t k = 0; k < size; ++k) {
      rows[count] = static_cast<uint16_t>(k);
      count += a[k] != 0 ? 1 : 0;
    }
    std::fill_n(rows + count, kAhead, size - 1);
    for (int64_t n = 0; n < count; ++n) {
      const Vector factor = splat(a[rows[n]]);
      TENSORGRAFT_EACH_SUM {
        const float* panel = b + i * apart * p.depth + j * kLanes;
        if (j * kLanes * sizeof(float) % kAlignment == 0)
          __builtin_prefetch(panel + rows[n + kAhead] * kWidth);
        sums[i][j] = hn::MulAdd(factor, load(panel + rows[n] * kWidth), sums[i][j]);
      }
    }
  }
  float* const c = p.c + column;
  TENSORGRAFT_EACH_SUM store(sums[i][j], c + i * apart + j * kLanes);
}

/// Multiplies one row by as many groups of `kCount` panels as there are from column `done` on, and returns
/// the column after them.
template <int kCount>
int64_t multiply_groups(const StreamedProduct& p, int64_t done) {
  const auto multiply = p.skips_zeros ? multiply_sparse_row<kCount> : multiply_one_row<kCount>;
  const int64_t apart = (p.panels - done / kWidth) / kCount * kWidth;
  for (int64_t column = done; column < done + apart; column += kWidth) multiply(p, column, apart);
  return done + kCount * apart;
}

/// The sums of `kCount` rows fill the registers, so here the streams are the four quarters of one panel.
template <int kCount>
void multiply_rows(const StreamedProduct p, int64_t column) {
  if constexpr (kCount > 2) {
    if (p.rows < kCount) return multiply_rows<kCount - 1>(p, column);
  }
  Vector sums[kCount][kPanelVectors];
  TENSORGRAFT_EACH_SUM sums[i][j] = splat(0);
  const float* b = p.b + column * p.depth;
  const int64_t quarter = p.depth / 4;
  for (int64_t first = 0; first < quarter; ++first) {
    for (int64_t k = first; k < 4 * quarter; k += quarter) {
      TENSORGRAFT_EACH_SUM sums[i][j] =
          hn::MulAdd(splat(p.a[i * p.a_stride + k]), load(b + k * kWidth + j * kLanes), sums[i][j]);
    }
  }
  for (int64_t k = 4 * quarter; k < p.depth; ++k) {
    TENSORGRAFT_EACH_SUM sums[i][j] =
        hn::MulAdd(splat(p.a[i * p.a_stride + k]), load(b + k * kWidth + j * kLanes), sums[i][j]);
  }
  TENSORGRAFT_EACH_SUM store(sums[i][j], p.c + column + i * p.c_stride + j * kLanes);
}

#undef TENSORGRAFT_EACH_SUM

}  // namespace

void multiply_streamed_leaf(const StreamedProduct& p) {
  if (p.rows > 1) {
    for (int64_t panel = 0; panel < p.panels; ++panel) multiply_rows<kTileRows>(p, panel * kWidth);
    return;
  }
  int64_t done = multiply_groups<4>(p, 0);
  done = multiply_groups<3>(p, done);
  done = multiply_groups<2>(p, done);
  multiply_groups<1>(p, done);
}

}  // namespace tensorgraft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensorgraft {

void multiply_streamed(const StreamedProduct& product) {
  TENSORGRAFT_DISPATCH(multiply_streamed_leaf)(product);
}

}  // namespace tensorgraft
#endif
