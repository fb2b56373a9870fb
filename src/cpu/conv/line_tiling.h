#pragma once

#include <optional>

#include "kernels/conv/line_winograd.h"
#include "ops/onnx/images/window.h"

namespace tensorgraft {

/// A batch of convolutions cut into lines along one axis, and those into tiles. A dilated line counts as so
/// many plain ones, interleaved. Positions are in pixels, numbered through the whole batch.
class LineTiling {
 public:
  struct Line {
    int64_t pixel;
    int64_t length;
  };

  /// Some lines, and the same tiles of each.
  struct Part {
    int64_t line;
    int64_t lines;
    int64_t tile;
    int64_t tiles;
  };

  /// The axis along which the method saves the most, if there is one where it can be used.
  static std::optional<size_t> best_axis(IntSpan kernel, IntSpan strides);

  LineTiling(Window window, int64_t images, size_t axis);

  const Window& window() const { return window_; }
  size_t axis() const { return axis_; }
  const LineScheme& scheme() const { return scheme_; }
  /// The product of the kernel's other sizes.
  int64_t outer_taps() const { return outer_taps_; }
  int64_t tiles() const { return lines_ * tiles_in_line_; }
  /// Its products over those of direct sums.
  double share_of_products() const;

  /// From one position along the axis to the next.
  int64_t input_stride() const { return input_strides_[axis_]; }
  /// From one output of a line to the next.
  int64_t output_step() const { return output_strides_[axis_] * phases_; }

  Line output_line(int64_t line) const;
  /// Names the input line that an output line reads through an outer tap; -1 if it lies in the padding.
  int64_t source(int64_t line, int64_t outer_tap) const;
  /// Where that line starts, and the position along it of the first tile's first pixel.
  int64_t source_start(int64_t source) const { return source / phases_; }
  int64_t source_first(int64_t source) const { return source % phases_ - window_.pads_begin[axis_]; }

  /// Chooses parts of about `tiles` tiles that come out even among the threads, and returns their count.
  int64_t cut(int64_t tiles, int threads);
  Part part(int64_t index) const;

 private:
  Window window_;
  size_t axis_;
  LineScheme scheme_;
  int64_t outer_taps_;
  int64_t phases_;
  int64_t lines_;
  int64_t tiles_in_line_;
  Ints input_strides_;
  Ints output_strides_;
  int64_t input_pixels_;
  int64_t output_pixels_;
  int64_t bands_ = 1;
  int64_t pieces_ = 1;
};

}  // namespace tensorgraft
