// The part of an epilogue that is applied in registers. Included once for each SIMD target.

#if defined(TENSORGRAFT_KERNELS_TILE_EPILOGUE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TENSORGRAFT_KERNELS_TILE_EPILOGUE_INL
#undef TENSORGRAFT_KERNELS_TILE_EPILOGUE_INL
#else
#define TENSORGRAFT_KERNELS_TILE_EPILOGUE_INL
#endif

#include "kernels/gemm/gemm_panel.h"
#include "kernels/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensorgraft::HWY_NAMESPACE {

/// Where one tile's results go, and where its bias and its residual start. Those two may be null.
struct TileOutput {
  float* c;
  int64_t stride;
  const float* bias;
  const float* residual;
  int64_t residual_stride;
};

#define TENSORGRAFT_EACH_RESULT                           \
  _Pragma("GCC unroll 8") for (int i = 0; i < kRows; ++i) \
      _Pragma("GCC unroll 4") for (int j = 0; j < kUsed; ++j)

/// `row_of(i)` is the row of `out` to which row i of the tile belongs.
template <int kRows, int kUsed, class RowOf>
HWY_INLINE void finish_tile(const PanelProduct& p, const TileOutput& out, RowOf row_of,
                            Vector (&sums)[kRows][kUsed]) {
  const Epilogue& epilogue = p.epilogue;
  if (epilogue.scale != 1) {
    TENSORGRAFT_EACH_RESULT sums[i][j] = hn::Mul(sums[i][j], splat(epilogue.scale));
  }
  if (out.bias != nullptr) {
    TENSORGRAFT_EACH_RESULT sums[i][j] = hn::Add(sums[i][j], load(out.bias + j * kLanes));
  }
  if (out.residual != nullptr && p.is_gated) {
    TENSORGRAFT_EACH_RESULT sums[i][j] =
        hn::Mul(sums[i][j], load(out.residual + row_of(i) * out.residual_stride + j * kLanes));
  } else if (out.residual != nullptr) {
    TENSORGRAFT_EACH_RESULT sums[i][j] =
        hn::Add(sums[i][j], load(out.residual + row_of(i) * out.residual_stride + j * kLanes));
  }
  if (epilogue.clamps()) {
    const Vector low = splat(epilogue.low());
    const Vector high = splat(epilogue.high());
    TENSORGRAFT_EACH_RESULT sums[i][j] = at_most(at_least(sums[i][j], low), high);
  }
  float* const c = out.c;
  const int64_t stride = out.stride;
  TENSORGRAFT_EACH_RESULT store(sums[i][j], c + row_of(i) * stride + j * kLanes);
}

#undef TENSORGRAFT_EACH_RESULT

}  // namespace tensorgraft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
