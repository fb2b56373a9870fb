#include "kernels/conv/small_convolution.h"

#include <algorithm>

#include "kernels/attention/score_math.h"
#include "kernels/simd/simd.h"
#include "kernels/vector/vector_math.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/conv/small_convolution.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include "kernels/simd/vector-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tensorgraft::HWY_NAMESPACE {
namespace {

#define TENSORGRAFT_EACH_PIXEL _Pragma("GCC unroll 8") for (int i = 0; i < kPixels; ++i)

/// One vector of outputs, whose lanes find their groups' first inputs at `base + lanes`.
template <int kPixels>
HWY_INLINE void convolve_groups(const WindowRows& rows, int64_t inputs, const float* weights, int64_t base,
                                const int32_t* lanes, const Epilogue& epilogue, int64_t pixel,
                                int64_t channel) {
  const hn::RebindToSigned<Floats> integers;
  Vector sums[kPixels];
  TENSORGRAFT_EACH_PIXEL sums[i] = epilogue.bias != nullptr ? load(epilogue.bias + channel) : splat(0);
  weights += channel;
  for (int64_t tap = 0; tap < rows.taps; ++tap) {
    const float* from[kPixels];
    TENSORGRAFT_EACH_PIXEL from[i] = rows.table[tap * rows.pixels + pixel + i] + base;
    auto picked = hn::LoadU(integers, lanes);
    for (int64_t input = 0; input < inputs; ++input, weights += rows.channels) {
      const auto indices = hn::IndicesFromVec(Floats(), picked);
      TENSORGRAFT_EACH_PIXEL sums[i] =
          hn::MulAdd(hn::TableLookupLanes(load(from[i]), indices), load(weights), sums[i]);
      picked = hn::Add(picked, hn::Set(integers, 1));
    }
  }
  if (epilogue.residual != nullptr) {
    TENSORGRAFT_EACH_PIXEL sums[i] = hn::Add(sums[i], load(epilogue.at(pixel + i, channel).residual));
  }
  if (epilogue.clamps()) {
    TENSORGRAFT_EACH_PIXEL sums[i] =
        at_most(at_least(sums[i], splat(epilogue.low())), splat(epilogue.high()));
  }
  TENSORGRAFT_EACH_PIXEL store(sums[i], rows.out + (pixel + i) * rows.channels + channel);
}

#define TENSORGRAFT_EACH_DOT TENSORGRAFT_EACH_PIXEL _Pragma("GCC unroll 3") for (int j = 0; j < kOutputs; ++j)

/// `kOutputs` outputs from `channel` on share each load of the input.
template <int kPixels, int kOutputs>
HWY_NOINLINE void dot_pixels(const WindowRows& rows, int64_t inputs, const float* weights,
                             const Epilogue& epilogue, int64_t pixel, int64_t channel) {
  const int64_t depth = rows.taps * inputs;
  Vector sums[kPixels][kOutputs];
  TENSORGRAFT_EACH_DOT sums[i][j] = splat(0);
  weights += channel * depth;
  for (int64_t tap = 0; tap < rows.taps; ++tap, weights += inputs) {
    const float* from[kPixels];
    TENSORGRAFT_EACH_PIXEL from[i] = rows.table[tap * rows.pixels + pixel + i];
    const auto add = [&](auto read) HWY_ATTR {
      Vector filters[kOutputs];
#pragma GCC unroll 3
      for (int j = 0; j < kOutputs; ++j) filters[j] = read(weights + j * depth);
      TENSORGRAFT_EACH_DOT sums[i][j] = hn::MulAdd(read(from[i]), filters[j], sums[i][j]);
    };
    int64_t k = 0;
    for (; k + kLanes <= inputs; k += kLanes) add([&](const float* run) HWY_ATTR { return load(run + k); });
    if (k == inputs) continue;
    // The last vector overlaps its neighbour, and leaves out the lanes that they share.
    const auto is_shared = hn::FirstN(Floats(), k + kLanes - inputs);
    add([&](const float* run)
            HWY_ATTR { return hn::IfThenZeroElse(is_shared, load(run + inputs - kLanes)); });
  }
  TENSORGRAFT_EACH_DOT {
    const Epilogue own = epilogue.at(pixel + i, channel + j);
    rows.out[(pixel + i) * rows.channels + channel + j] = sum_of(sums[i][j]) +
                                                          (own.bias != nullptr ? *own.bias : 0) +
                                                          (own.residual != nullptr ? *own.residual : 0);
  }
}

template <int kOutputs>
void dot_channels(const WindowRows& rows, int64_t inputs, const float* weights, const Epilogue& epilogue,
                  int64_t channel) {
  // Eight to twelve sums keep two multipliers busy, and fit in sixteen registers.
  constexpr int kPixels = kOutputs == 1 ? 8 : 12 / kOutputs;
  int64_t pixel = 0;
  for (; pixel + kPixels <= rows.pixels; pixel += kPixels)
    dot_pixels<kPixels, kOutputs>(rows, inputs, weights, epilogue, pixel, channel);
  for (; pixel < rows.pixels; ++pixel)
    dot_pixels<1, kOutputs>(rows, inputs, weights, epilogue, pixel, channel);
}

#undef TENSORGRAFT_EACH_DOT
#undef TENSORGRAFT_EACH_PIXEL

/// Eight independent sums keep two multipliers busy.
constexpr int kTilePixels = 8;

}  // namespace

// The descriptions are taken by value, so that the compiler knows that no store changes them.
void small_groups_leaf(const SmallGroups groups, const WindowRows rows, const float* weights,
                       const Epilogue epilogue) {
  for (int64_t index = 0; index < rows.channels; index += kLanes) {
    // The last vectors, of outputs and of inputs, overlap their neighbours rather than pass the end.
    const int64_t channel = std::min(index, rows.channels - kLanes);
    int64_t first = channel / groups.outputs * groups.inputs;
    const int64_t base = std::min(first, groups.groups * groups.inputs - kLanes);
    int32_t lanes[kLanes];
    for (int64_t lane = 0, output = channel % groups.outputs; lane < kLanes; ++lane) {
      lanes[lane] = static_cast<int32_t>(first - base);
      if (++output < groups.outputs) continue;
      output = 0;
      first += groups.inputs;
    }
    int64_t pixel = 0;
    for (; pixel + kTilePixels <= rows.pixels; pixel += kTilePixels)
      convolve_groups<kTilePixels>(rows, groups.inputs, weights, base, lanes, epilogue, pixel, channel);
    for (; pixel < rows.pixels; ++pixel)
      convolve_groups<1>(rows, groups.inputs, weights, base, lanes, epilogue, pixel, channel);
  }
  if (!epilogue.clamps()) activate_rows(epilogue.activation, rows.out, 1, rows.pixels * rows.channels, 0);
}

void dot_windows_leaf(const WindowRows rows, int64_t inputs, const float* weights, const Epilogue epilogue) {
  int64_t channel = 0;
  for (; channel + 3 <= rows.channels; channel += 3)
    dot_channels<3>(rows, inputs, weights, epilogue, channel);
  if (channel + 2 == rows.channels) dot_channels<2>(rows, inputs, weights, epilogue, channel);
  if (channel + 1 == rows.channels) dot_channels<1>(rows, inputs, weights, epilogue, channel);
  activate_rows(epilogue.activation, rows.out, 1, rows.pixels * rows.channels, 0);
}

}  // namespace tensorgraft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensorgraft {

bool SmallGroups::fit() const {
  const int64_t lanes = vector_lanes();
  if (groups * std::min(inputs, outputs) < lanes) return false;
  for (int64_t index = 0; index < groups * outputs; index += lanes) {
    const int64_t first = std::min(index, groups * outputs - lanes);
    if (((first + lanes - 1) / outputs - first / outputs + 1) * inputs > lanes) return false;
  }
  return true;
}

void SmallGroups::convolve(const WindowRows& rows, const float* weights, const Epilogue& epilogue) const {
  TENSORGRAFT_DISPATCH(small_groups_leaf)(*this, rows, weights, epilogue);
}

void dot_windows(const WindowRows& rows, int64_t inputs, const float* weights, const Epilogue& epilogue) {
  TENSORGRAFT_DISPATCH(dot_windows_leaf)(rows, inputs, weights, epilogue);
}

}  // namespace tensorgraft
#endif
