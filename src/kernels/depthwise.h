#pragma once

#include <cstdint>

#include "kernels/epilogue.h"

namespace tensorgraft {

/// Neighbouring pixels of one output line of a channels-last depthwise convolution. Their windows overlap,
/// so each input pixel is loaded once for all of them.
struct DepthwiseRun {
  /// The most pixels in a run: their sums, a line of weights and an input fit in 16 registers.
  static constexpr int64_t kPixels = 8;

  /// Whether there is a kernel for this window along the last axis, without dilation.
  static bool supports(int64_t width, int64_t stride, int64_t channels);

  /// How many input pixels of each line a run reads.
  int64_t span() const { return (kPixels - 1) * stride + width; }

  void convolve(const Epilogue& epilogue) const;

  int64_t width = 0;
  int64_t stride = 0;
  int64_t lines = 0;  ///< The product of the window's other sizes.
  int64_t channels = 0;
  const float* weights = nullptr;        ///< [lines, width, channels]
  const float* const* inputs = nullptr;  ///< [lines, span()], all readable however few `pixels` are.
  int64_t pixels = 0;
  float* out = nullptr;
};

}  // namespace tensorgraft
