#pragma once

#include "kernels/gemm/gemm.h"
#include "ops/onnx/images/window.h"
#include "runtime/plan/layout.h"

namespace tensorgraft {

/// A convolution of images that have few channels and whose lines are contiguous: a network's first layer. It
/// reads them where they lie, and writes channels-last.
class PlanarLines {
 public:
  /// With as many channels as this, a copy to channels-last is repaid.
  static constexpr int64_t kFewChannels = 8;

  static bool suit(const Window& window, int64_t channels);

  PlanarLines(Window window, const Layout& images);

  size_t scratch_bytes() const;

  /// Writes pixels `begin` to `end`, numbered through the whole batch, from `out` on. The epilogue has no
  /// scale and no residual.
  void convolve(const float* images, int64_t begin, int64_t end, const PackedMatrix& filters, float* out,
                const Epilogue& epilogue, std::byte* scratch) const;

 private:
  /// Copies the `count` floats from position `x` on of each line that output line `line` reads, with their
  /// padding.
  void gather(const float* images, int64_t line, int64_t x, int64_t count, float* to) const;
  /// How many floats of a line the kernel reads for so many pixels.
  int64_t reach(int64_t pixels) const;

  Window window_;
  Ints strides_;
  int64_t channels_;
  int64_t outer_taps_;
  int64_t pitch_;  ///< From one gathered line to the next.
  Ints offsets_;
};

}  // namespace tensorgraft
