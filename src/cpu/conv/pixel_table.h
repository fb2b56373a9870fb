#pragma once

#include <cstring>
#include <vector>

#include "core/function_ref.h"
#include "kernels/conv/window_math.h"
#include "ops/onnx/images/window.h"
#include "runtime/plan/step.h"

namespace tensorgraft {

/// Sets `count` entries to `first`, `first + step` and so on.
inline void point_in_steps(const float* first, int64_t step, int64_t count, const float** entries) {
  using Pair = uintptr_t __attribute__((vector_size(2 * sizeof(uintptr_t))));
  const uintptr_t bytes = step * sizeof(float);
  Pair pair = {reinterpret_cast<uintptr_t>(first), reinterpret_cast<uintptr_t>(first) + bytes};
  int64_t i = 0;
#pragma GCC unroll 2
  for (; i + 2 <= count; i += 2, pair += 2 * bytes) std::memcpy(entries + i, &pair, sizeof(pair));
  if (i < count) entries[i] = first + i * step;
}

/// Finds the input pixels that a window reads in a batch of dense channels-last images. Output pixels are
/// numbered through the whole batch. The window's pads and dilations may be negative.
class PixelTable {
 public:
  /// A tap outside the image points at `padding_floats` copies of `padding`.
  PixelTable(Window window, int64_t images, int64_t channels, float padding, int64_t padding_floats);

  int64_t taps() const { return taps_; }
  int64_t pixels() const { return pixels_; }

  /// Sets `table[t * count + i]` to tap t of pixel `first + i`.
  void locate(const float* images, int64_t first, int64_t count, const float** table) const;

  /// Shares the pixels out in small groups, each with its table and its place in `out`. An output pixel has
  /// `channels` floats, and takes `products` multiplications or the like. Uses `thread_scratch`.
  void for_each_group(const float* images, float* out, int64_t channels, int64_t products,
                      const Threads& threads,
                      FunctionRef<void(const WindowRows& rows, int64_t first)> visit) const;

  /// Whether `convolve_depthwise` takes this window.
  static bool suits_depthwise_lines(const Window& window, int64_t channels);

  /// `weights` is [taps, channels]. Uses `thread_scratch`.
  void convolve_depthwise(const float* images, const float* weights, float* out, const Epilogue& epilogue,
                          const Threads& threads) const;

 private:
  /// The start of the input line that output line `line` reads through the outer taps `tap`, or null.
  const float* input_line(const float* images, int64_t line, int64_t tap) const;
  /// Points `count` entries at the line's pixels `x`, `x + step`..., or at the padding.
  void point_along(const float* line, int64_t x, int64_t step, int64_t count, const float** entries) const;

  Window window_;
  int64_t channels_;
  int64_t taps_;
  int64_t pixels_;
  std::vector<float> padding_;
};

}  // namespace tensorgraft
