#pragma once

#include <cstdint>

#include "kernels/gemm/epilogue.h"

namespace tensorgraft {

/// Neighbouring pixels of one output line of a channels-last depthwise convolution. Their windows overlap,
/// so each input pixel is loaded once for several of them. Strides are in floats.
struct DepthwiseLine {
  /// The pixels that are summed at once: their sums, a line of weights and an input fit in 16 registers.
  static constexpr int64_t kRun = 8;
  /// One of AVX2's vectors, which AVX-512 uses too where it has too few channels for its own.
  static constexpr int64_t kLeastChannels = 8;

  /// Whether there is a kernel for this stride along the last axis, without dilation.
  static bool supports(int64_t stride, int64_t channels);

  /// The epilogue has no scale.
  void convolve(const Epilogue& epilogue) const;

  int64_t width = 0;  ///< The window's size along the line.
  int64_t step = 0;   ///< Its stride, in pixels.
  int64_t lines = 0;  ///< The product of its other sizes.
  int64_t channels = 0;
  const float* weights = nullptr;  ///< A run of `channels` for each of [lines, width].
  int64_t weight_stride = 0;

  const float* const* inputs = nullptr;  ///< The start of each input line, or null for one in the padding.
  int64_t input_stride = 0;
  int64_t length = 0;  ///< The pixels in an input line.
  int64_t first = 0;   ///< Where the first window starts; negative in the padding.

  float* out = nullptr;
  int64_t out_stride = 0;
  int64_t pixels = 0;
};

}  // namespace tensorgraft
