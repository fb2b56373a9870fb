#include "cpu/conv/line_tiling.h"

#include <algorithm>

namespace tensorgraft {
namespace {

double products_for_each_tap(const LineScheme& scheme) {
  return static_cast<double>(scheme.points * scheme.chunks) /
         static_cast<double>(LineScheme::kTile * scheme.taps);
}

}  // namespace

std::optional<size_t> LineTiling::best_axis(IntSpan kernel, IntSpan strides) {
  std::optional<size_t> best;
  for (size_t axis = 0; axis < kernel.size(); ++axis) {
    if (kernel[axis] < 3 || strides[axis] != 1) continue;
    if (!best ||
        products_for_each_tap(LineScheme(kernel[axis])) <= products_for_each_tap(LineScheme(kernel[*best])))
      best = axis;
  }
  return best;
}

LineTiling::LineTiling(Window window, int64_t images, size_t axis)
    : window_(std::move(window)),
      axis_(axis),
      scheme_(window_.kernel[axis]),
      outer_taps_(element_count(window_.kernel) / scheme_.taps),
      phases_(window_.dilations[axis]),
      lines_(images * (element_count(window_.output) / window_.output[axis]) * phases_),
      tiles_in_line_(divide_up(divide_up(window_.output[axis], phases_), LineScheme::kTile)),
      input_strides_(dense_strides(window_.input)),
      output_strides_(dense_strides(window_.output)),
      input_pixels_(element_count(window_.input)),
      output_pixels_(element_count(window_.output)) {}

double LineTiling::share_of_products() const {
  return products_for_each_tap(scheme_) * static_cast<double>(phases_ * tiles_in_line_ * LineScheme::kTile) /
         static_cast<double>(window_.output[axis_]);
}

LineTiling::Line LineTiling::output_line(int64_t line) const {
  const int64_t phase = line % phases_;
  int64_t pixel = phase * output_strides_[axis_];
  line /= phases_;
  for (size_t axis = window_.output.size(); axis-- > 0;) {
    if (axis == axis_) continue;
    pixel += line % window_.output[axis] * output_strides_[axis];
    line /= window_.output[axis];
  }
  return {pixel + line * output_pixels_, divide_up(window_.output[axis_] - phase, phases_)};
}

int64_t LineTiling::source(int64_t line, int64_t outer_tap) const {
  const Window& w = window_;
  int64_t start = 0;
  int64_t rest = line / phases_;
  for (size_t axis = w.output.size(); axis-- > 0;) {
    if (axis == axis_) continue;
    const int64_t position = rest % w.output[axis] * w.strides[axis] +
                             outer_tap % w.kernel[axis] * w.dilations[axis] - w.pads_begin[axis];
    if (position < 0 || position >= w.input[axis]) return -1;
    start += position * input_strides_[axis];
    rest /= w.output[axis];
    outer_tap /= w.kernel[axis];
  }
  return (start + rest * input_pixels_) * phases_ + line % phases_;
}

int64_t LineTiling::cut(int64_t tiles, int threads) {
  // Neighbouring lines share their input lines, and neighbouring tiles their chunks.
  const int64_t wanted_lines = std::min(lines_, (outer_taps_ > 1 ? 8 : 1) * phases_);
  const int64_t shortest_piece = 6 * scheme_.chunks;
  pieces_ = divide_up(tiles_in_line_, std::max(shortest_piece, tiles / wanted_lines));
  bands_ = divide_up(lines_, std::max<int64_t>(1, tiles / divide_up(tiles_in_line_, pieces_)));
  constexpr int64_t kPartsThatEvenOut = 8;
  while (bands_ * pieces_ % threads != 0 && bands_ * pieces_ < kPartsThatEvenOut * threads &&
         (bands_ < lines_ || pieces_ < tiles_in_line_))
    ++(lines_ * pieces_ > tiles_in_line_ * bands_ ? bands_ : pieces_);
  return bands_ * pieces_;
}

LineTiling::Part LineTiling::part(int64_t index) const {
  const int64_t band = index / pieces_;
  const int64_t piece = index % pieces_;
  const int64_t line = lines_ * band / bands_;
  const int64_t tile = tiles_in_line_ * piece / pieces_;
  return {line, lines_ * (band + 1) / bands_ - line, tile, tiles_in_line_ * (piece + 1) / pieces_ - tile};
}

}  // namespace tensorgraft
