#include "kernels/conv/planar_convolution.h"

#include <algorithm>

#include "kernels/gemm/gemm_panel.h"
#include "kernels/simd/simd.h"
#include "kernels/vector/vector_math.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/conv/planar_convolution.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include "kernels/simd/vector-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tensorgraft::HWY_NAMESPACE {
namespace {

#define TENSORGRAFT_EACH_SUM                                 \
  _Pragma("GCC unroll 12") for (int i = 0; i < kPixels; ++i) \
      _Pragma("GCC unroll 4") for (int j = 0; j < kVectors; ++j)

/// Writes a whole tile of pixels, `stride` apart. Inlined, it would lose registers to the epilogue's
/// constants.
template <int kStep, int kPixels, int kVectors>
HWY_NOINLINE void convolve_tile(const PlanarLine& line, const float* input, const float* weights,
                                const float* bias, const Epilogue& epilogue, float* out, int64_t stride) {
  Vector sums[kPixels][kVectors];
  TENSORGRAFT_EACH_SUM {
    sums[i][j] = load(bias + j * kLanes);
    // The stores at the end would otherwise wait for these lines.
    __builtin_prefetch(out + i * stride + j * kLanes);
  }
  for (int64_t k = 0; k < line.depth; ++k, weights += kPanelVectors * kLanes) {
    const float* x = input + line.offsets[k];
    TENSORGRAFT_EACH_SUM sums[i][j] = hn::MulAdd(splat(x[i * kStep]), load(weights + j * kLanes), sums[i][j]);
  }
  if (epilogue.clamps()) {
    TENSORGRAFT_EACH_SUM sums[i][j] =
        at_most(at_least(sums[i][j], splat(epilogue.low())), splat(epilogue.high()));
  }
  TENSORGRAFT_EACH_SUM store(sums[i][j], out + i * stride + j * kLanes);
}

#undef TENSORGRAFT_EACH_SUM

/// The whole line for one panel, of which `kVectors` vectors are in use.
template <int kStep, int kVectors>
void convolve_channels(const PlanarLine& line, const Epilogue& epilogue, int64_t channel) {
  // As many sums as the usual tile has.
  constexpr int kPixels = std::min<int>(12, kTileRows * kPanelVectors / kVectors);
  static_assert(PlanarLine::kReadPixels % kPixels == 0);
  constexpr int64_t kWidth = kVectors * kLanes;
  const float* panel = line.weights + channel * line.depth;
  const int64_t count = std::min(kWidth, line.channels - channel);
  HWY_ALIGN float bias[kWidth] = {};
  if (epilogue.bias != nullptr) std::copy_n(epilogue.bias + channel, count, bias);
  for (int64_t pixel = 0; pixel < line.pixels; pixel += kPixels) {
    float* out = line.out + pixel * line.channels + channel;
    HWY_ALIGN float tile[kPixels * kWidth];
    // With one panel, what a last vector writes beyond its pixel is overwritten by the pixels that follow.
    const bool may_spill = count == line.channels && (line.pixels - pixel - kPixels) * count >= kLanes;
    const bool is_whole = may_spill || (count == kWidth && pixel + kPixels <= line.pixels);
    convolve_tile<kStep, kPixels, kVectors>(line, line.input + pixel * kStep, panel, bias, epilogue,
                                            is_whole ? out : tile, is_whole ? line.channels : kWidth);
    if (is_whole) continue;
    for (int64_t i = 0; i < std::min<int64_t>(kPixels, line.pixels - pixel); ++i, out += line.channels) {
      for (int64_t j = 0; j < kWidth; j += kLanes) {
        const Vector y = load(tile + i * kWidth + j);
        j + kLanes <= count ? store(y, out + j) : store_first(y, out + j, count - j);
      }
    }
  }
}

template <int kVectors = kPanelVectors>
void convolve_panel(const PlanarLine& line, const Epilogue& epilogue, int64_t channel) {
  if constexpr (kVectors > 1) {
    if (line.channels - channel <= (kVectors - 1) * kLanes)
      return convolve_panel<kVectors - 1>(line, epilogue, channel);
  }
  line.step == 1 ? convolve_channels<1, kVectors>(line, epilogue, channel)
                 : convolve_channels<2, kVectors>(line, epilogue, channel);
}

}  // namespace

void planar_leaf(const PlanarLine& line, const Epilogue& epilogue) {
  for (int64_t channel = 0; channel < line.channels; channel += kPanelVectors * kLanes)
    convolve_panel(line, epilogue, channel);
  if (!epilogue.clamps()) activate_rows(epilogue.activation, line.out, 1, line.pixels * line.channels, 0);
}

}  // namespace tensorgraft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensorgraft {

void PlanarLine::convolve(const Epilogue& epilogue) const {
  TENSORGRAFT_DISPATCH(planar_leaf)(*this, epilogue);
}

}  // namespace tensorgraft
#endif
