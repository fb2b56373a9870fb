#include "kernels/conv/window_math.h"

#include <algorithm>

#include "kernels/simd/simd.h"
#include "kernels/vector/vector_math.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/conv/window_math.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include "kernels/simd/vector-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tensorgraft::HWY_NAMESPACE {
namespace {

enum class Fold { kWeigh, kAverage, kMax };

#define TENSORGRAFT_EACH_SUM                                \
  _Pragma("GCC unroll 4") for (int i = 0; i < kPixels; ++i) \
      _Pragma("GCC unroll 2") for (int j = 0; j < kVectors; ++j)

/// Folds `kPixels` pixels over `kVectors` vectors of channels, or over the few channels that end a pixel. An
/// average has its pixels' counts for `weights`.
template <Fold kFold, int kPixels, int kVectors, bool kPartial>
HWY_INLINE void fold_tile(const WindowRows& w, const float* weights, const Epilogue& epilogue, int64_t pixel,
                          int64_t channel) {
  const int64_t left = w.channels - channel;
  const auto read = [&](const float* row, int j) HWY_ATTR {
    return kPartial ? load_first(row + channel, left) : load(row + channel + j * kLanes);
  };
  Vector sums[kPixels][kVectors];
  TENSORGRAFT_EACH_SUM {
    sums[i][j] =
        epilogue.bias != nullptr ? read(epilogue.bias, j) : splat(kFold == Fold::kMax ? -INFINITY : 0);
  }
  const float* const* taps = w.table + pixel;
  for (int64_t tap = 0; tap < w.taps; ++tap, taps += w.pixels) {
    TENSORGRAFT_EACH_SUM {
      const Vector x = read(taps[i], j);
      if constexpr (kFold == Fold::kWeigh)
        sums[i][j] = hn::MulAdd(x, read(weights + tap * w.channels, j), sums[i][j]);
      if constexpr (kFold == Fold::kAverage) sums[i][j] = hn::Add(sums[i][j], x);
      if constexpr (kFold == Fold::kMax)
        sums[i][j] = hn::IfThenElse(hn::Eq(x, x), at_least(sums[i][j], x), x);
    }
  }
  if constexpr (kFold == Fold::kAverage) {
    TENSORGRAFT_EACH_SUM sums[i][j] = hn::Div(sums[i][j], splat(weights[pixel + i]));
  }
  if (epilogue.residual != nullptr) {
    TENSORGRAFT_EACH_SUM sums[i][j] = hn::Add(sums[i][j], read(epilogue.at(pixel + i, 0).residual, j));
  }
  if (epilogue.clamps()) {
    TENSORGRAFT_EACH_SUM sums[i][j] =
        at_most(at_least(sums[i][j], splat(epilogue.low())), splat(epilogue.high()));
  }
  TENSORGRAFT_EACH_SUM {
    float* to = w.out + (pixel + i) * w.channels + channel + j * kLanes;
    kPartial ? store_first(sums[i][j], to, left) : store(sums[i][j], to);
  }
}

#undef TENSORGRAFT_EACH_SUM

template <Fold kFold, int kPixels>
HWY_INLINE void fold_pixels(const WindowRows& w, const float* weights, const Epilogue& epilogue,
                            int64_t pixel) {
  int64_t channel = 0;
  for (; channel + 2 * kLanes <= w.channels; channel += 2 * kLanes) {
    fold_tile<kFold, kPixels, 2, false>(w, weights, epilogue, pixel, channel);
  }
  if (channel + kLanes <= w.channels) {
    fold_tile<kFold, kPixels, 1, false>(w, weights, epilogue, pixel, channel);
    channel += kLanes;
  }
  if (channel == w.channels) return;
  // The last vector overlaps its neighbour, if it has one.
  if (channel > 0)
    return fold_tile<kFold, kPixels, 1, false>(w, weights, epilogue, pixel, w.channels - kLanes);
  for (int i = 0; i < kPixels; ++i) fold_tile<kFold, 1, 1, true>(w, weights, epilogue, pixel + i, channel);
}

// The descriptions are taken by value, so that the compiler knows that no store changes them.
template <Fold kFold>
void fold_windows(const WindowRows w, const float* weights, const Epilogue epilogue) {
  // Four pixels share each load of the weights, and give eight independent sums.
  int64_t pixel = 0;
  for (; pixel + 4 <= w.pixels; pixel += 4) fold_pixels<kFold, 4>(w, weights, epilogue, pixel);
  for (; pixel < w.pixels; ++pixel) fold_pixels<kFold, 1>(w, weights, epilogue, pixel);
  if (!epilogue.clamps()) activate_rows(epilogue.activation, w.out, 1, w.pixels * w.channels, 0);
}

}  // namespace

void weigh_windows_leaf(const WindowRows& rows, const float* weights, const Epilogue& epilogue) {
  fold_windows<Fold::kWeigh>(rows, weights, epilogue);
}
void average_leaf(const WindowRows& rows, const float* counts) {
  fold_windows<Fold::kAverage>(rows, counts, {});
}
void max_leaf(const WindowRows& rows) { fold_windows<Fold::kMax>(rows, nullptr, {}); }

void blend_leaf(const float* image, const BlendedRun* runs, std::span<const int64_t> starts, int64_t length,
                float outside, float* out) {
  for (size_t i = 0; i + 1 < starts.size(); ++i, out += length) {
    if (starts[i] == starts[i + 1]) {
      std::fill_n(out, length, outside);
      continue;
    }
    const BlendedRun first = runs[starts[i]];
    const std::span<const BlendedRun> rest(runs + starts[i] + 1, runs + starts[i + 1]);
    const auto blend = [&](auto read) HWY_ATTR {
      Vector sum = hn::Mul(read(image + first.offset), splat(first.weight));
      for (const BlendedRun& run : rest) sum = hn::MulAdd(read(image + run.offset), splat(run.weight), sum);
      return sum;
    };
    if (length < kLanes) {
      store_first(blend([&](const float* run) HWY_ATTR { return load_first(run, length); }), out, length);
      continue;
    }
    for (int64_t index = 0; index < length; index += kLanes) {
      const int64_t at = std::min(index, length - kLanes);
      store(blend([&](const float* run) HWY_ATTR { return load(run + at); }), out + at);
    }
  }
}

}  // namespace tensorgraft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensorgraft {

void weigh_windows(const WindowRows& rows, const float* weights, const Epilogue& epilogue) {
  TENSORGRAFT_DISPATCH(weigh_windows_leaf)(rows, weights, epilogue);
}

void average_windows(const WindowRows& rows, const float* counts) {
  TENSORGRAFT_DISPATCH(average_leaf)(rows, counts);
}

void max_windows(const WindowRows& rows) { TENSORGRAFT_DISPATCH(max_leaf)(rows); }

void blend_runs(const float* image, const BlendedRun* runs, std::span<const int64_t> starts, int64_t length,
                float outside, float* out) {
  TENSORGRAFT_DISPATCH(blend_leaf)(image, runs, starts, length, outside, out);
}

}  // namespace tensorgraft
#endif
