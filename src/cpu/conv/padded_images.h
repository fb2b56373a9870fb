#pragma once

#include "core/function_ref.h"
#include "core/threads/threads.h"
#include "kernels/low_precision/row_grid.h"
#include "ops/onnx/images/window.h"

namespace tensorgraft {

/// Dense channels-last images as a window sees them. If it reaches past their edges they are copied with
/// their padding, so that every tap lies at a fixed offset from its window's first. The window's pads are
/// not negative.
class PaddedImages {
 public:
  /// `shape` is that of the images, with the channels second.
  PaddedImages(Window window, IntSpan shape, int64_t element_bytes, bool is_always_copied);

  bool is_copied() const { return is_copied_; }
  /// The memory that a copy needs.
  size_t bytes() const;

  /// A row for each output pixel, with a piece for each tap, or for each line of taps along the last axis.
  RowGrid windows(bool in_lines) const;

  /// Fills the padding with one byte. `convert` writes `count` of the images' elements from `first` on.
  void copy(uint8_t* to, uint8_t padding, const Threads& threads,
            FunctionRef<void(int64_t first, int64_t count, uint8_t* to)> convert) const;

 private:
  /// Which line of the images a line of the copy holds, or -1.
  int64_t source_line(int64_t line) const;

  Window window_;
  int64_t images_;
  int64_t channels_;
  int64_t pixel_bytes_;
  bool is_copied_;
  Ints sizes_;  ///< Of the spatial axes, as they are read.
};

/// Filters [outputs, inputs, taps] as [outputs, taps, inputs]. They may be unaligned.
std::vector<std::byte> with_inputs_last(const Weight& filters);

}  // namespace tensorgraft
