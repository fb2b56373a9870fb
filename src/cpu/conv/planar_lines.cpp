#include "cpu/conv/planar_lines.h"

#include <algorithm>

#include "kernels/conv/planar_convolution.h"

namespace tensorgraft {
namespace {

/// A longer line is cut into pieces, so that what is gathered for one stays in the first-level cache.
constexpr int64_t kMostPixels = 10 * PlanarLine::kReadPixels;

}  // namespace

bool PlanarLines::suit(const Window& window, int64_t channels) {
  // A shorter line would not fill a tile, and a sparser window would use little of what is gathered.
  constexpr int64_t kShortestLine = 8;
  constexpr int64_t kMostDilation = 8;
  return channels < kFewChannels && window.strides.back() <= 2 && window.output.back() >= kShortestLine &&
         window.dilations.back() > 0 && window.dilations.back() <= kMostDilation;
}

PlanarLines::PlanarLines(Window window, const Layout& images)
    : window_(std::move(window)),
      strides_(images.strides),
      channels_(images.shape[1]),
      outer_taps_(element_count(window_.kernel) / window_.kernel.back()),
      pitch_(reach(std::min(kMostPixels, window_.output.back()))) {
  for (int64_t outer = 0; outer < outer_taps_; ++outer) {
    for (int64_t tap = 0; tap < window_.kernel.back(); ++tap) {
      for (int64_t channel = 0; channel < channels_; ++channel)
        offsets_.push_back((outer * channels_ + channel) * pitch_ + tap * window_.dilations.back());
    }
  }
}

int64_t PlanarLines::reach(int64_t pixels) const {
  return (round_up(pixels, PlanarLine::kReadPixels) - 1) * window_.strides.back() +
         (window_.kernel.back() - 1) * window_.dilations.back() + 1;
}

size_t PlanarLines::scratch_bytes() const { return outer_taps_ * channels_ * pitch_ * sizeof(float); }

void PlanarLines::gather(const float* images, int64_t line, int64_t x, int64_t count, float* to) const {
  const Window& w = window_;
  const int64_t before = std::clamp<int64_t>(-x, 0, count);
  const int64_t length = std::clamp(w.input.back() - x, before, count) - before;
  for (int64_t outer = 0; outer < outer_taps_; ++outer) {
    int64_t offset = x + before;
    int64_t rest = line;
    bool inside = length > 0;
    for (int64_t axis = std::ssize(w.kernel) - 2, tap = outer; axis >= 0; --axis) {
      const int64_t position = rest % w.output[axis] * w.strides[axis] +
                               tap % w.kernel[axis] * w.dilations[axis] - w.pads_begin[axis];
      inside = inside && position >= 0 && position < w.input[axis];
      offset += position * strides_[2 + axis];
      rest /= w.output[axis];
      tap /= w.kernel[axis];
    }
    for (int64_t channel = 0; channel < channels_; ++channel, to += pitch_) {
      float* next = std::fill_n(to, before, 0.0F);
      if (inside)
        next = std::copy_n(images + rest * strides_[0] + channel * strides_[1] + offset, length, next);
      std::fill(next, to + count, 0.0F);
    }
  }
}

void PlanarLines::convolve(const float* images, int64_t begin, int64_t end, const PackedMatrix& filters,
                           float* out, const Epilogue& epilogue, std::byte* scratch) const {
  auto* gathered = reinterpret_cast<float*>(scratch);
  PlanarLine piece = {.input = gathered,
                      .offsets = offsets_.data(),
                      .depth = filters.depth(),
                      .step = window_.strides.back(),
                      .weights = filters.panel(0),
                      .channels = filters.columns(),
                      .out = out};
  const int64_t length = window_.output.back();
  for (int64_t pixel = begin; pixel < end;
       pixel += piece.pixels, piece.out += piece.pixels * piece.channels) {
    const int64_t x = pixel % length;
    piece.pixels = std::min({kMostPixels, length - x, end - pixel});
    gather(images, pixel / length, x * piece.step - window_.pads_begin.back(), reach(piece.pixels), gathered);
    piece.convolve(epilogue);
  }
}

}  // namespace tensorgraft
