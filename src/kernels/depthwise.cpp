#include "kernels/depthwise.h"

#include <algorithm>

#include "kernels/simd.h"
#include "kernels/vector_math.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/depthwise.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include "kernels/vector-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tensorgraft::HWY_NAMESPACE {
namespace {

constexpr int kPixels = DepthwiseRun::kPixels;

// The descriptions are taken by value, so that the compiler knows that no store changes them.
template <int kWidth, int kStride>
HWY_NOINLINE void convolve_run(const DepthwiseRun run, const Epilogue epilogue) {
  constexpr int kSpan = (kPixels - 1) * kStride + kWidth;
  const float low = epilogue.clamps() ? epilogue.low() : -INFINITY;
  const float high = epilogue.clamps() ? epilogue.high() : INFINITY;
  for (int64_t index = 0; index < run.channels; index += kLanes) {
    // The last vector overlaps its neighbour rather than pass the end.
    const int64_t channel = std::min(index, run.channels - kLanes);
    Vector sums[kPixels];
#pragma GCC unroll 8
    for (Vector& sum : sums) sum = epilogue.bias != nullptr ? load(epilogue.bias + channel) : splat(0);
    const float* const* inputs = run.inputs;
    const float* weights = run.weights + channel;
    for (int64_t line = 0; line < run.lines; ++line, inputs += kSpan, weights += kWidth * run.channels) {
      Vector taps[kWidth];
#pragma GCC unroll 8
      for (int tap = 0; tap < kWidth; ++tap) taps[tap] = load(weights + tap * run.channels);
#pragma GCC unroll 32
      for (int x = 0; x < kSpan; ++x) {
        const Vector input = load(inputs[x] + channel);
#pragma GCC unroll 8
        for (int pixel = 0; pixel < kPixels; ++pixel) {
          const int tap = x - pixel * kStride;
          if (tap >= 0 && tap < kWidth) sums[pixel] = hn::MulAdd(input, taps[tap], sums[pixel]);
        }
      }
    }
#pragma GCC unroll 8
    for (int pixel = 0; pixel < kPixels; ++pixel) {
      if (pixel >= run.pixels) break;
      const int64_t offset = pixel * run.channels + channel;
      if (epilogue.residual != nullptr) sums[pixel] = hn::Add(sums[pixel], load(epilogue.residual + offset));
      store(at_most(at_least(sums[pixel], splat(low)), splat(high)), run.out + offset);
    }
  }
  if (!epilogue.clamps()) activate_rows(epilogue.activation, run.out, 1, run.pixels * run.channels, 0);
}

template <int kWidth>
void convolve_width(const DepthwiseRun& run, const Epilogue& epilogue) {
  run.stride == 1 ? convolve_run<kWidth, 1>(run, epilogue) : convolve_run<kWidth, 2>(run, epilogue);
}

}  // namespace

void depthwise_leaf(const DepthwiseRun& run, const Epilogue& epilogue) {
  if (run.width == 3) return convolve_width<3>(run, epilogue);
  run.width == 5 ? convolve_width<5>(run, epilogue) : convolve_width<7>(run, epilogue);
}

}  // namespace tensorgraft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensorgraft {

bool DepthwiseRun::supports(int64_t width, int64_t stride, int64_t channels) {
  constexpr int64_t kWidestVector = 16;
  return (width == 3 || width == 5 || width == 7) && (stride == 1 || stride == 2) &&
         channels >= kWidestVector;
}

void DepthwiseRun::convolve(const Epilogue& epilogue) const {
  TENSORGRAFT_DISPATCH(depthwise_leaf)(*this, epilogue);
}

}  // namespace tensorgraft
#endif
