#pragma once

#include <cstdint>

#include "ops/onnx/images/window.h"

namespace tensorgraft {

/// The sizes of a separable block. Lines are numbered through the whole batch.
struct SeparableSizes {
  int64_t lines() const { return images * window.output[0]; }
  /// The first input line that an output line reads, and the one past its last. Neither ever decreases.
  int64_t first_read(int64_t line) const;
  int64_t end_read(int64_t line) const;
  /// The most input lines that so many successive output lines read.
  int64_t most_read(int64_t count) const;

  Window window;  ///< The depthwise convolution's.
  int64_t images = 0;
  int64_t channels = 0;
  /// The products in one element of its input; 0 if the block does not make that.
  int64_t widening_depth = 0;
  int64_t outputs = 0;     ///< The channels of the convolution after it; 0 if there is none.
  bool can_slice = false;  ///< Whether the input can be made for some of the channels alone.
  bool can_sum = false;    ///< Whether the convolution after it can read some of them alone.
};

/// How a block is cut into tasks, each a band of output lines and a slice of the channels. Neighbouring bands
/// both make the input lines that they share, and each band reads all its slice's filters; so a large image
/// is cut into bands and a small one into slices.
struct SeparableSplit {
  SeparableSplit(const SeparableSizes& sizes, int threads);

  /// Where a slice starts. Each but the last is whole panels.
  int64_t first_channel(int64_t slice) const;

  int64_t channels;
  int64_t panels;
  int64_t bands = 1;
  int64_t slices = 1;
  int64_t widest_slice = 0;
  /// Whether the tasks do the last convolution too; each slice then gives a partial sum. If not, it follows
  /// them, and reads a whole image.
  bool narrows = false;
  int64_t step = 1;        ///< The output lines that a task takes through the block at a time.
  int64_t ring_lines = 0;  ///< The input lines that it keeps.
};

}  // namespace tensorgraft
