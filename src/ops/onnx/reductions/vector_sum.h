#pragma once

#include <cstdint>

#include "core/threads/watch.h"

namespace tensorgraft {

/// The sum of `term(i)` for each i below `count`. Short runs are added first, so the error hardly grows with
/// the count.
template <class Term>
inline double vector_sum(int64_t count, Term term) {
  constexpr int kLanes = 16;
  constexpr int64_t kRun = 16 * kLanes;
  double total = 0;
  int64_t i = 0;
  while (i + kLanes <= count) {
    double lanes[kLanes] = {};
    for (const int64_t end = count < i + kRun ? count : i + kRun; i + kLanes <= end; i += kLanes) {
#pragma GCC unroll 16
      for (int lane = 0; lane < kLanes; ++lane) lanes[lane] += term(i + lane);
    }
    double run = 0;
    for (const double lane : lanes) run += lane;
    total += run;
    if (i % kPace == 0) pace(kPace);
  }
  for (; i < count; ++i) total += term(i);
  return total;
}

}  // namespace tensorgraft
