#include "ops/onnx/images/interpolation.h"

#include <algorithm>
#include <cmath>
#include "core/memory/budget.h"
#include "core/threads/watch.h"
#include "core/threads/work_limit.h"

namespace tensorgraft {
namespace {

template <int kChannels, class T>
void sample_channels(const Stencils& stencils, const T* x, int64_t x_stride, T* y, int64_t y_stride) {
  for (int64_t sample = 0; sample < stencils.size(); ++sample) {
    T sums[kChannels] = {};
    for (const Tap& tap : stencils[sample]) {
      const T weight = static_cast<T>(tap.weight);
#pragma GCC unroll 8
      for (int c = 0; c < kChannels; ++c) sums[c] += weight * x[c * x_stride + tap.offset];
    }
#pragma GCC unroll 8
    for (int c = 0; c < kChannels; ++c) y[c * y_stride + sample] = sums[c];
  }
}

}  // namespace

double linear_weight(double distance) { return std::max(0.0, 1 - std::abs(distance)); }

double cubic_weight(double distance, double coefficient) {
  const double d = std::abs(distance);
  if (d <= 1) return (d - 1) * (((coefficient + 2) * d - 1) * d - 1);
  return d < 2 ? coefficient * (d - 1) * (d - 2) * (d - 2) : 0;
}

void extend_taps(Taps& taps, std::span<const Tap> along_axis, int64_t size) {
  const size_t count = taps.size();
  const size_t width = along_axis.size();
  // The taps multiply with each axis.
  if (constexpr size_t kFew = 4096; count * width > kFew) {
    require_memory(count * width * sizeof(Tap));
    announce_work(static_cast<double>(count * width));
  }
  taps.resize(count * width);
  // Backwards, so that each tap is read before its place is taken.
  for (size_t i = width == 0 ? 0 : count; i-- > 0;) {
    const Tap tap = taps[i];
    for (size_t j = 0; j < width; ++j) {
      taps[i * width + j] = {tap.offset * size + along_axis[j].offset, tap.weight * along_axis[j].weight};
    }
  }
}

void Stencils::clear() {
  taps_.clear();
  starts_.resize(1);
}

void Stencils::reserve(int64_t samples, int64_t taps_each) {
  require_memory(samples * taps_each * sizeof(Tap));
  taps_.reserve(samples * taps_each);
  starts_.reserve(samples + 1);
}

void Stencils::add(std::span<const Tap> sample) {
  pace(8 * (std::ssize(sample) + 1));
  if (taps_.size() + sample.size() > taps_.capacity())
    require_memory((taps_.size() + sample.size()) * sizeof(Tap));
  for (const Tap& tap : sample) taps_.push_back({tap.offset, tap.weight});
  starts_.push_back(std::ssize(taps_));
}

template <class T>
void Stencils::apply(int64_t channels, const T* x, int64_t x_stride, T* y, int64_t y_stride) const {
  // Several channels at once share the reading of the taps, and overlap their cache misses.
  constexpr int kTogether = 8;
  int64_t c = 0;
  for (; c + kTogether <= channels; c += kTogether) {
    pace(kTogether * std::ssize(taps_));
    sample_channels<kTogether>(*this, x + c * x_stride, x_stride, y + c * y_stride, y_stride);
  }
  for (; c < channels; ++c) sample_channels<1>(*this, x + c * x_stride, 0, y + c * y_stride, 0);
}

template void Stencils::apply(int64_t, const float*, int64_t, float*, int64_t) const;
template void Stencils::apply(int64_t, const double*, int64_t, double*, int64_t) const;

}  // namespace tensorgraft
