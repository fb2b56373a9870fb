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

/// Bit x says whether x lies from `begin` up to `end`, for as many inputs as a run can read at a time.
HWY_INLINE uint32_t bits_between(int64_t begin, int64_t end) {
  const auto below = [](int64_t x) { return (uint32_t{1} << std::clamp<int64_t>(x, 0, 31)) - 1; };
  return below(end) & ~below(begin);
}

/// Adds the products of `kWidth` neighbouring taps. At an edge, bit x of `inside` says whether their input x
/// is in the image.
template <int kWidth, int kStep, bool kAtEdge>
HWY_INLINE void add_taps(const DepthwiseLine& d, const float* from, const float* weights, uint32_t inside,
                         Vector (&sums)[kRun]) {
  Vector taps[kWidth];
#pragma GCC unroll 8
  for (int tap = 0; tap < kWidth; ++tap) taps[tap] = load(weights + tap * d.weight_stride);
#pragma GCC unroll 32
  for (int x = 0; x < (kRun - 1) * kStep + kWidth; ++x, from += d.input_stride) {
    if (x % kStep >= kWidth || (kAtEdge && __builtin_expect((inside >> x & 1) == 0, 0))) continue;
    const Vector input = in_register(load(from));
#pragma GCC unroll 8
    for (int i = 0; i < kRun; ++i) {
      const int tap = x - i * kStep;
      if (tap >= 0 && tap < kWidth) sums[i] = hn::MulAdd(input, taps[tap], sums[i]);
    }
  }
}

/// A width that has no kernel of its own, and takes a few taps at a time.
constexpr int kAnyWidth = 0;

/// Some of the channels.
struct ChannelSlice {
  int64_t begin;
  int64_t end;
};

/// The run from `pixel` on, whose inputs from `begin` up to `end` are in the image.
template <int kWidth, int kStep, bool kAtEdge>
HWY_INLINE void convolve_run(const DepthwiseLine& d, const Epilogue& epilogue, ChannelSlice slice,
                             int64_t pixel, int64_t begin, int64_t end) {
  const int64_t width = kWidth == kAnyWidth ? d.width : kWidth;
  const uint32_t inside = bits_between(begin, end);
  const Vector low = splat(epilogue.low());
  const Vector high = splat(epilogue.high());
  const int64_t pixels = kAtEdge ? d.pixels - pixel : kRun;
  for (int64_t index = slice.begin; index < slice.end; index += kLanes) {
    // The last vector overlaps its neighbour rather than pass the end.
    const int64_t channel = std::min(index, slice.end - kLanes);
    Vector sums[kRun];
#pragma GCC unroll 8
    for (Vector& sum : sums) sum = epilogue.bias != nullptr ? load(epilogue.bias + channel) : splat(0);
    const float* weights = d.weights + channel;
    for (int64_t line = 0; line < d.lines; ++line, weights += width * d.weight_stride) {
      if (d.inputs[line] == nullptr) continue;
      const float* from = d.inputs[line] + (d.first + pixel * kStep) * d.input_stride + channel;
      if constexpr (kWidth != kAnyWidth) {
        add_taps<kWidth, kStep, kAtEdge>(d, from, weights, inside, sums);
      } else {
        constexpr int kChunk = 4;
        int64_t tap = 0;
        for (; tap + kChunk <= width; tap += kChunk) {
          add_taps<kChunk, kStep, kAtEdge>(d, from + tap * d.input_stride, weights + tap * d.weight_stride,
                                           bits_between(begin - tap, end - tap), sums);
        }
        for (; tap < width; ++tap) {
          add_taps<1, kStep, kAtEdge>(d, from + tap * d.input_stride, weights + tap * d.weight_stride,
                                      bits_between(begin - tap, end - tap), sums);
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
    if (epilogue.activation.kind == Activation::Kind::kHardSwish) {
#pragma GCC unroll 8
      for (Vector& sum : sums)
        sum = hn::Mul(sum,
                      at_most(at_least(hn::MulAdd(sum, splat(1.0F / 6), splat(0.5F)), splat(0)), splat(1)));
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
HWY_NOINLINE void convolve_line(const DepthwiseLine d, const Epilogue epilogue, ChannelSlice slice) {
  for (int64_t pixel = 0; pixel < d.pixels; pixel += kRun) {
    const int64_t start = d.first + pixel * kStep;
    const int64_t pixels = std::min<int64_t>(kRun, d.pixels - pixel);
    const int64_t end = std::min(d.length - start, (pixels - 1) * kStep + d.width);
    if (start >= 0 && end == (kRun - 1) * kStep + d.width) {
      convolve_run<kWidth, kStep, false>(d, epilogue, slice, pixel, 0, end);
    } else {
      convolve_run<kWidth, kStep, true>(d, epilogue, slice, pixel, -start, end);
    }
    if (!epilogue.clamps() && epilogue.activation.kind != Activation::Kind::kHardSwish)
      activate_rows(epilogue.activation, d.out + pixel * d.out_stride + slice.begin, pixels,
                    slice.end - slice.begin, d.out_stride);
  }
}

template <int kWidth>
void convolve_width(const DepthwiseLine& d, const Epilogue& epilogue) {
  // A large window goes along the line with a few channels at a time, so that its weights and the inputs that
  // two runs share stay in the first-level cache.
  const int64_t width = d.lines > 5 && d.width > 5 ? 32 : d.channels;
  for (ChannelSlice slice = {0, 0}; slice.end < d.channels; slice.begin = slice.end) {
    slice.end = d.channels - slice.begin < 2 * width ? d.channels : slice.begin + width;
    d.step == 1 ? convolve_line<kWidth, 1>(d, epilogue, slice) : convolve_line<kWidth, 2>(d, epilogue, slice);
  }
}

}  // namespace

void depthwise_leaf(const DepthwiseLine& d, const Epilogue& epilogue) {
  if (d.width == 3) return convolve_width<3>(d, epilogue);
  if (d.width == 5) return convolve_width<5>(d, epilogue);
  d.width == 7 ? convolve_width<7>(d, epilogue) : convolve_width<kAnyWidth>(d, epilogue);
}

}  // namespace tensorgraft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensorgraft {

bool DepthwiseLine::supports(int64_t stride, int64_t channels) {
  return (stride == 1 || stride == 2) && channels >= kLeastChannels;
}

void DepthwiseLine::convolve(const Epilogue& epilogue) const {
  using Leaf = decltype(&HWY_STATIC_DISPATCH(depthwise_leaf));
  const Leaf widest = HWY_CHOOSE_AVX3(depthwise_leaf);
  choose_for_target<Leaf>(&HWY_STATIC_DISPATCH(depthwise_leaf), HWY_CHOOSE_AVX2(depthwise_leaf),
                          channels >= 2 * kLeastChannels ? widest : nullptr)(*this, epilogue);
}

}  // namespace tensorgraft
#endif
