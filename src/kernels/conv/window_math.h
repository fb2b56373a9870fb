#pragma once

#include <cstdint>
#include <span>

#include "kernels/gemm/epilogue.h"

namespace tensorgraft {

/// Channels-last pixels that are each made, channel by channel, from `taps` other pixels. An epilogue here
/// has no scale.
struct WindowRows {
  const float* const* table = nullptr;  ///< Tap t of pixel i is at `table[t * pixels + i]`.
  int64_t pixels = 0;
  int64_t taps = 0;
  int64_t channels = 0;
  float* out = nullptr;  ///< Dense, a pixel after a pixel.
};

/// The sum of the taps, each times its row of `weights` ([taps, channels]): a depthwise convolution.
void weigh_windows(const WindowRows& rows, const float* weights, const Epilogue& epilogue);

/// The sum of the taps over that pixel's entry in `counts`.
void average_windows(const WindowRows& rows, const float* counts);

/// The largest tap, or NaN if one is.
void max_windows(const WindowRows& rows);

/// A run of floats that starts so far into an image, and its share of a result.
struct BlendedRun {
  int64_t offset;
  float weight;
};

/// Writes runs of `length` floats end to end. Run i is the weighted sum of `runs[starts[i]]` up to
/// `runs[starts[i + 1]]`, or `outside` throughout if those are none.
void blend_runs(const float* image, const BlendedRun* runs, std::span<const int64_t> starts, int64_t length,
                float outside, float* out);

}  // namespace tensorgraft
