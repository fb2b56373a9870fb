#pragma once

// Samples of an image as weighted sums of its elements. All channels share the weights.

#include <vector>

#include "core/arrays/shape.h"

namespace tensorgraft {

struct Tap {
  int64_t offset;
  double weight;
};

using Taps = std::vector<Tap>;

/// The weight of an element at this distance from a sample.
double linear_weight(double distance);
double cubic_weight(double distance, double coefficient);

/// Turns the taps of a sample along the leading axes into those with one more axis, of `size` elements.
void extend_taps(Taps& taps, std::span<const Tap> along_axis, int64_t size);

/// The taps of a list of samples.
class Stencils {
 public:
  void clear();
  void reserve(int64_t samples, int64_t taps_each);
  void add(std::span<const Tap> sample);

  int64_t size() const { return std::ssize(starts_) - 1; }
  std::span<const Tap> operator[](int64_t sample) const {
    return {taps_.data() + starts_[sample], taps_.data() + starts_[sample + 1]};
  }

  /// Writes every sample of each of `channels` channels, which start their strides apart.
  template <class T>
  void apply(int64_t channels, const T* x, int64_t x_stride, T* y, int64_t y_stride) const;

 private:
  Taps taps_;
  Ints starts_{0};
};

}  // namespace tensorgraft
