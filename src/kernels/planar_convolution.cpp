#include "kernels/planar_convolution.h"

#include <algorithm>

#include "kernels/gemm_panel.h"
#include "kernels/simd.h"
#include "kernels/vector_math.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/planar_convolution.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include "kernels/vector-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tensorgraft::HWY_NAMESPACE {
namespace {

/// Two vectors of sums for each pixel, two of weights and a broadcast fit the registers.
constexpr int kPixels = HWY_TARGET == HWY_AVX2 ? 6 : 8;
static_assert(PlanarLine::kReadPixels % kPixels == 0);

#define TENSORGRAFT_EACH_SUM                                \
  _Pragma("GCC unroll 8") for (int i = 0; i < kPixels; ++i) \
      _Pragma("GCC unroll 2") for (int j = 0; j < kVectors; ++j)

/// The whole line for `kVectors` vectors of channels, so that their weights stay in the first-level cache.
template <int kStep, int kVectors>
HWY_NOINLINE void convolve_channels(const PlanarLine line, const Epilogue epilogue, int64_t channel) {
  const int64_t width = panel_width();
  const float* panel = line.weights + channel / width * width * line.depth + channel % width;
  const int64_t left = line.channels - channel;
  Vector bias[kVectors];
  for (int j = 0; j < kVectors; ++j) {
    bias[j] = epilogue.bias == nullptr
                  ? splat(0)
                  : load_first(epilogue.bias + channel + j * kLanes, std::min(kLanes, left - j * kLanes));
  }
  for (int64_t pixel = 0; pixel < line.pixels; pixel += kPixels) {
    Vector sums[kPixels][kVectors];
    TENSORGRAFT_EACH_SUM sums[i][j] = bias[j];
    const float* weights = panel;
    for (int64_t k = 0; k < line.depth; ++k, weights += width) {
      const float* x = line.input + pixel * kStep + line.offsets[k];
      TENSORGRAFT_EACH_SUM sums[i][j] =
          hn::MulAdd(splat(x[i * kStep]), load(weights + j * kLanes), sums[i][j]);
    }
    if (epilogue.clamps()) {
      TENSORGRAFT_EACH_SUM sums[i][j] =
          at_most(at_least(sums[i][j], splat(epilogue.low())), splat(epilogue.high()));
    }
    float* out = line.out + pixel * line.channels + channel;
    if (left >= kVectors * kLanes && pixel + kPixels <= line.pixels) {
      TENSORGRAFT_EACH_SUM store(sums[i][j], out + i * line.channels + j * kLanes);
      continue;
    }
    HWY_ALIGN float tile[kPixels][kVectors * kLanes];
    TENSORGRAFT_EACH_SUM store(sums[i][j], &tile[i][j * kLanes]);
    for (int64_t i = 0; i < std::min<int64_t>(kPixels, line.pixels - pixel); ++i, out += line.channels) {
      for (int64_t j = 0; j < kVectors * kLanes; j += kLanes) {
        j + kLanes <= left ? store(load(&tile[i][j]), out + j)
                           : store_first(load(&tile[i][j]), out + j, left - j);
      }
    }
  }
}

#undef TENSORGRAFT_EACH_SUM

template <int kStep>
void convolve_line(const PlanarLine& line, const Epilogue& epilogue) {
  for (int64_t channel = 0; channel < line.channels; channel += 2 * kLanes) {
    line.channels - channel > kLanes ? convolve_channels<kStep, 2>(line, epilogue, channel)
                                     : convolve_channels<kStep, 1>(line, epilogue, channel);
  }
}

}  // namespace

void planar_leaf(const PlanarLine& line, const Epilogue& epilogue) {
  line.step == 1 ? convolve_line<1>(line, epilogue) : convolve_line<2>(line, epilogue);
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
