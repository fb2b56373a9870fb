#pragma once

// The geometry of operators that slide a window over the spatial axes of [batch, channels, spatial...].

#include "ops/call.h"

namespace tensorgraft {

/// Each list has one entry for each spatial axis, with `auto_pad` and `ceil_mode` resolved. Tap `t` of
/// output position `o` reads input position `o * stride + t * dilation - pad_begin`; in a transposed
/// convolution, input and output trade places in that formula.
///
/// Under `ceil_mode` the last window may reach past `pads_end`, and an average never counts that part. A
/// transposed convolution's output may be longer than its taps reach; only its `pads_end` can be negative.
struct Window {
  Ints kernel, strides, dilations, pads_begin, pads_end, input, output;
};

/// The shapes are whole ones, with batch and channels. Each throws if the attributes do not fit them.
Window conv_window(const Call& call, IntSpan x_shape, IntSpan w_shape);
Window conv_transpose_window(const Call& call, IntSpan x_shape, IntSpan w_shape);
Window pool_window(const Call& call, IntSpan x_shape);

/// The spatial sizes of the output, from those of the input and the kernel.
Dims sliding_sizes(const Call& call, std::span<const Dim> input, std::span<const Dim> kernel);
Dims transposed_sizes(const Call& call, std::span<const Dim> input, std::span<const Dim> kernel);

/// The window of `kernel` over the spatial sizes `input`.
Window sliding_window(const Call& call, IntSpan input, IntSpan kernel);

/// The attribute `kernel_shape`, checked against the number of spatial axes.
Ints kernel_shape(const Call& call, size_t axes);

/// Declares `auto_pad`, `pads`, `strides` and `dilations`.
Op& with_window_attributes(Op& op);

/// What each tap reads, for a piece of the output positions at a time. All channels share one piece.
class WindowTaps {
 public:
  /// Taps outside the input get negative offsets: in the padding, or past even that.
  static constexpr int64_t kPadding = -1;
  static constexpr int64_t kOverhang = -2;

  explicit WindowTaps(const Window& window);

  /// The number of positions that a piece should have at most, for its table to stay in the cache.
  static int64_t piece_size(const Window& window);

  /// Turns to the `count` output positions from `first` on, in row-major order.
  void select(int64_t first, int64_t count);

  int64_t taps() const { return taps_; }
  /// For each selected position, the offset within one input channel.
  const int64_t* offsets(int64_t tap) const { return offsets_.data() + tap * count_; }

 private:
  const Window* window_;
  int64_t taps_;
  int64_t count_ = 0;
  Ints offsets_;
};

}  // namespace tensorgraft
