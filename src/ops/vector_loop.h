#pragma once

// Plain loops in the form that compilers vectorise at -O2: a trip count that is a multiple of the vector
// length, and no dependence between iterations.

#include <cstdint>

namespace tensorgraft {

/// Calls `body(i)` for each i below `count`. No call may read or write what another writes.
template <class Body>
inline void vector_loop(int64_t count, Body body) {
  const int64_t whole = count & ~int64_t{3};
#if defined(__clang__)
#pragma clang loop vectorize(assume_safety)
#else
#pragma GCC ivdep
#endif
  for (int64_t i = 0; i < whole; ++i) body(i);
  for (int64_t i = whole; i < count; ++i) body(i);
}

/// The sum of `term(i)` for each i below `count`. Short runs are added as `T`s and their sums as doubles,
/// so the error does not grow with the count.
template <class T, class Term>
inline double vector_sum(int64_t count, Term term) {
  constexpr int kLanes = 16;
  constexpr int64_t kRun = 16 * kLanes;
  double total = 0;
  int64_t i = 0;
  while (i + kLanes <= count) {
    T lanes[kLanes] = {};
    for (const int64_t end = count < i + kRun ? count : i + kRun; i + kLanes <= end; i += kLanes) {
#pragma GCC unroll 16
      for (int lane = 0; lane < kLanes; ++lane) lanes[lane] += term(i + lane);
    }
    T run = 0;
    for (const T lane : lanes) run += lane;
    total += run;
  }
  for (; i < count; ++i) total += term(i);
  return total;
}

}  // namespace tensorgraft
