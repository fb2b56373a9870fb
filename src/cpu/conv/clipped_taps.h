#pragma once

#include "kernels/gemm/gemm.h"
#include "ops/onnx/images/window.h"

namespace tensorgraft {

/// A convolution of channels-last images that takes one tap at a time, over just the outputs for which that
/// tap lies in the image. Where the dilation is near the image's size, most taps of most windows do not. The
/// filters must be finite, as zero times an infinity is NaN.
class ClippedTaps {
 public:
  /// The part of all the windows' taps that lie in the image; or 1, if the lines are too short for this.
  static double share_of_products(const Window& window, int64_t inputs);

  ClippedTaps(Window window, int64_t images) : window_(std::move(window)), images_(images) {}

  /// `filters` is [taps * inputs, outputs]. The epilogue has no scale.
  void convolve(const float* in, const PackedMatrix& filters, float* out, const Epilogue& epilogue,
                const Threads& threads) const;

 private:
  /// Adds one tap's products to one panel of the output lines `begin` to `end`.
  void add_tap(const float* in, const PackedMatrix& filters, int64_t tap, int64_t column, int64_t begin,
               int64_t end, float* out) const;

  Window window_;
  int64_t images_;
};

}  // namespace tensorgraft
