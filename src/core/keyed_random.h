#pragma once

#include <cstdint>
#include <initializer_list>

namespace tensorgraft {

/// A uniform number in [0, 1) that depends on the keys alone, and so not on the order of the draws. Each key
/// goes through SplitMix64's mixing function.
inline double keyed_uniform(std::initializer_list<uint64_t> keys) {
  uint64_t bits = 0;
  for (const uint64_t key : keys) {
    bits += key + 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    bits ^= bits >> 31;
  }
  return static_cast<double>(bits >> 11) * 0x1p-53;
}

}  // namespace tensorgraft
