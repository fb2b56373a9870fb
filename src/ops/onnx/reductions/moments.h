#pragma once

#include "ops/onnx/reductions/vector_sum.h"

namespace tensorgraft {

struct Moments {
  double mean = 0;
  double variance = 0;
  /// What `mean` lost in being rounded, which matters if the elements are doubles themselves.
  double mean_error = 0;

  double deviation_of(double x) const { return x - mean - mean_error; }
};

/// The moments of `runs` runs of `length` elements that start `stride` apart. Each pass sums deviations from
/// what the earlier ones found, so a large mean costs no accuracy.
template <class T>
Moments moments_of(const T* x, int64_t length, int64_t runs = 1, int64_t stride = 0) {
  const auto average = [&](auto term) {
    double sum = 0;
    for (int64_t run = 0; run < runs; ++run) {
      sum += vector_sum(length, [term, from = x + run * stride](int64_t i) { return term(from[i]); });
    }
    return sum / static_cast<double>(length * runs);
  };
  Moments moments;
  moments.mean = average([](double value) { return value; });
  if constexpr (sizeof(T) == sizeof(double))
    moments.mean_error = average([mean = moments.mean](double value) { return value - mean; });
  moments.variance =
      average([moments](double value) { return moments.deviation_of(value) * moments.deviation_of(value); });
  return moments;
}

}  // namespace tensorgraft
