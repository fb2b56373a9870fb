#pragma once

#include "ops/vector_sum.h"

namespace tensorgraft {

struct Moments {
  double mean = 0;
  double variance = 0;
};

/// The moments of `runs` runs of `length` elements that start `stride` apart. The second pass sums
/// deviations from the first one's mean, so a large mean costs no accuracy.
template <class T>
Moments moments_of(const T* x, int64_t length, int64_t runs = 1, int64_t stride = 0) {
  const auto average = [&](auto term) {
    double sum = 0;
    for (int64_t run = 0; run < runs; ++run) {
      sum += vector_sum<T>(length, [term, from = x + run * stride](int64_t i) { return term(from[i]); });
    }
    return sum / static_cast<double>(length * runs);
  };
  const double mean = average([](T value) { return value; });
  const T centre = static_cast<T>(mean);
  return {mean, average([centre](T value) { return (value - centre) * (value - centre); })};
}

}  // namespace tensorgraft
