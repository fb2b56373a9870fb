// Running totals over elements of type T, for reductions and cumulative operators. Each starts empty, and has
// `add` for an element, `merge` for another total, and `result`.

#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>

namespace tensorgraft {

/// Floats are summed in double, which keeps float32 exact to its last bit over hundreds of millions of
/// elements. Integers wrap.
template <class T>
using Accumulated = std::conditional_t<std::is_integral_v<T>, uint64_t, double>;

template <class T>
struct RunningSum {
  Accumulated<T> total = 0;

  void add(T x) { total += static_cast<Accumulated<T>>(x); }
  void merge(const RunningSum& other) { total += other.total; }
  T result() const { return static_cast<T>(total); }
};

template <class T>
struct RunningProduct {
  Accumulated<T> total = 1;

  void add(T x) { total *= static_cast<Accumulated<T>>(x); }
  void merge(const RunningProduct& other) { total *= other.total; }
  T result() const { return static_cast<T>(total); }
};

/// The sum of exponentials is kept relative to the largest element so far, so that it cannot overflow.
template <class T>
struct RunningLogSumExp {
  double peak = -HUGE_VAL;
  double total = 0;

  void add(T x) { merge({x, 1}); }
  void merge(const RunningLogSumExp& other) {
    if (other.peak > peak) {
      total = total * std::exp(peak - other.peak) + other.total;
      peak = other.peak;
    } else {
      total += other.peak == peak ? other.total : other.total * std::exp(other.peak - peak);
    }
  }
  T result() const { return static_cast<T>(peak + std::log(total)); }
};

}  // namespace tensorgraft
