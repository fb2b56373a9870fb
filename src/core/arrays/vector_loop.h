#pragma once

#include <cstdint>

namespace tensorgraft {

/// Calls `body(i)` for each i below `count`, in a form that compilers vectorise at -O2: blocks of a fixed
/// length, with no check for overlap. No call may read what another writes. Capture pointers by value.
template <class Body>
inline void vector_loop(int64_t count, Body body) {
  constexpr int64_t kBlock = 16;
  int64_t start = 0;
  for (; start + kBlock <= count; start += kBlock) {
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC ivdep
#endif
    for (int64_t i = 0; i < kBlock; ++i) body(start + i);
  }
  for (; start < count; ++start) body(start);
}

}  // namespace tensorgraft
