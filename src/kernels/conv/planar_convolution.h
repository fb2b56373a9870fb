#pragma once

#include <cstdint>

#include "kernels/gemm/epilogue.h"

namespace tensorgraft {

/// One channels-last output line of a convolution whose input lies channels-first, as a network's first layer
/// finds it. Neighbouring pixels read neighbouring floats, so one address serves a whole tile.
struct PlanarLine {
  /// The input must be readable as if `pixels` were rounded up to a multiple of this.
  static constexpr int64_t kReadPixels = 24;

  /// The epilogue has no scale and no residual.
  void convolve(const Epilogue& epilogue) const;

  /// Element k of pixel i's window is `input[offsets[k] + i * step]`.
  const float* input = nullptr;
  const int64_t* offsets = nullptr;
  int64_t depth = 0;
  int64_t step = 0;  ///< 1 or 2.

  const float* weights = nullptr;  ///< [depth, channels], in the panels of a `PackedMatrix`.
  int64_t channels = 0;
  float* out = nullptr;  ///< Dense.
  int64_t pixels = 0;
};

}  // namespace tensorgraft
