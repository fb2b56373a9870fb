#pragma once

#include <cstdint>

#include "kernels/conv/window_math.h"

// Convolutions with too few outputs in a group to fill a vector. The rows' `channels` are those of the
// output, and an epilogue here has no scale.

namespace tensorgraft {

/// Narrow groups side by side: each vector of outputs picks its inputs out of one vector of the input.
struct SmallGroups {
  /// Whether the inputs of every vector of outputs do lie within one vector.
  bool fit() const;

  /// `weights` is [taps, inputs, groups * outputs].
  void convolve(const WindowRows& rows, const float* weights, const Epilogue& epilogue) const;

  int64_t groups = 0;
  int64_t inputs = 0;  ///< Of one group.
  int64_t outputs = 0;
};

/// Each output is a dot product along the input's channels, which fill a vector at least. `weights` is
/// [outputs, taps, inputs].
void dot_windows(const WindowRows& rows, int64_t inputs, const float* weights, const Epilogue& epilogue);

}  // namespace tensorgraft
