#include "kernels/conv/depthwise.h"

#include <algorithm>

#include "kernels/simd/simd.h"
#include "kernels/vector/vector_math.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/conv/depthwise.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include "kernels/simd/vector-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tensorgraft::HWY_NAMESPACE {
namespace {

constexpr int kRun = DepthwiseLine::kRun;

/// Stops the compiler from loading the vector again for each multiplication.
HWY_INLINE Vector in_register(Vector v) {
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
  asm("" : "+v"(v.raw));
#endif
  return v;
}

/// The run from `pixel` on. At an edge, bit x of `inside` says whether the run's input x is in the image.
template <int kWidth, int kStep, bool kAtEdge>
HWY_INLINE void convolve_run(const DepthwiseLine& d, const Epilogue& epilogue, int64_t pixel,
                             uint32_t inside) {
  constexpr int kSpan = (kRun - 1) * kStep + kWidth;
  const Vector low = splat(epilogue.low());
  const Vector high = splat(epilogue.high());
  const int64_t pixels = kAtEdge ? d.pixels - pixel : kRun;
  for (int64_t index = 0; index < d.channels; index += kLanes) {
    // The last vector overlaps its neighbour rather than pass the end.
    const int64_t channel = std::min(index, d.channels - kLanes);
    Vector sums[kRun];
#pragma GCC unroll 8
    for (Vector& sum : sums) sum = epilogue.bias != nullptr ? load(epilogue.bias + channel) : splat(0);
    const float* weights = d.weights + channel;
    for (int64_t line = 0; line < d.lines; ++line, weights += kWidth * d.weight_stride) {
      if (d.inputs[line] == nullptr) continue;
      Vector taps[kWidth];
#pragma GCC unroll 8
      for (int tap = 0; tap < kWidth; ++tap) taps[tap] = load(weights + tap * d.weight_stride);
      const float* from = d.inputs[line] + (d.first + pixel * kStep) * d.input_stride + channel;
#pragma GCC unroll 32
      for (int x = 0; x < kSpan; ++x, from += d.input_stride) {
        if (kAtEdge && __builtin_expect((inside >> x & 1) == 0, 0)) continue;
        const Vector input = in_register(load(from));
#pragma GCC unroll 8
        for (int i = 0; i < kRun; ++i) {
          const int tap = x - i * kStep;
          if (tap >= 0 && tap < kWidth) sums[i] = hn::MulAdd(input, taps[tap], sums[i]);
        }
      }
    }
    if (epilogue.residual != nullptr) {
      const float* residual = epilogue.at(pixel, channel).residual;
#pragma GCC unroll 8
      for (int i = 0; i < kRun; ++i, residual += epilogue.residual_stride) {
        if (i < pixels) sums[i] = hn::Add(sums[i], load(residual));
      }
    }
    if (epilogue.clamps()) {
#pragma GCC unroll 8
      for (Vector& sum : sums) sum = at_most(at_least(sum, low), high);
    }
    float* to = d.out + pixel * d.out_stride + channel;
#pragma GCC unroll 8
    for (int i = 0; i < kRun; ++i, to += d.out_stride) {
      if (i < pixels) store(sums[i], to);
    }
  }
}

// The descriptions are taken by value, so that the compiler knows that no store changes them.
template <int kWidth, int kStep>
HWY_NOINLINE void convolve_line(const DepthwiseLine d, const Epilogue epilogue) {
  constexpr int64_t kSpan = (kRun - 1) * kStep + kWidth;
  const auto bits_below = [](int64_t x) { return (uint32_t{1} << std::clamp<int64_t>(x, 0, +kSpan)) - 1; };
  for (int64_t pixel = 0; pixel < d.pixels; pixel += kRun) {
    const int64_t start = d.first + pixel * kStep;
    const int64_t pixels = std::min<int64_t>(kRun, d.pixels - pixel);
    const int64_t end = std::min(d.length - start, (pixels - 1) * kStep + kWidth);
    if (start >= 0 && end == kSpan) {
      convolve_run<kWidth, kStep, false>(d, epilogue, pixel, 0);
    } else {
      convolve_run<kWidth, kStep, true>(d, epilogue, pixel, bits_below(end) & ~bits_below(-start));
    }
    if (!epilogue.clamps())
      activate_rows(epilogue.activation, d.out + pixel * d.out_stride, pixels, d.channels, d.out_stride);
  }
}

template <int kWidth>
void convolve_width(const DepthwiseLine& d, const Epilogue& epilogue) {
  d.step == 1 ? convolve_line<kWidth, 1>(d, epilogue) : convolve_line<kWidth, 2>(d, epilogue);
}

}  // namespace

void depthwise_leaf(const DepthwiseLine& d, const Epilogue& epilogue) {
  if (d.width == 3) return convolve_width<3>(d, epilogue);
  d.width == 5 ? convolve_width<5>(d, epilogue) : convolve_width<7>(d, epilogue);
}

}  // namespace tensorgraft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensorgraft {

bool DepthwiseLine::supports(int64_t width, int64_t stride, int64_t channels) {
  return (width == 3 || width == 5 || width == 7) && (stride == 1 || stride == 2) &&
         channels >= kLeastChannels;
}

void DepthwiseLine::convolve(const Epilogue& epilogue) const {
  TENSORGRAFT_DISPATCH(depthwise_leaf)(*this, epilogue);
}

}  // namespace tensorgraft
#endif
