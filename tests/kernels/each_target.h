#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <random>
#include <vector>

#include "kernels/simd/simd.h"

namespace tensorgraft {

/// Calls `body` under each SIMD target that the CPU has.
template <class Body>
void for_each_target(Body body) {
  const SimdTarget usual = simd_target();
  for (const SimdTarget target : supported_simd_targets()) {
    SCOPED_TRACE(name_of(target));
    set_simd_target(target);
    body();
  }
  set_simd_target(usual);
}

/// Numbers in [-1, 1] that depend only on the arguments.
inline std::vector<float> random_floats(int64_t count, unsigned seed = 1) {
  std::mt19937 generator(seed);
  std::vector<float> values(count);
  for (float& value : values) value = static_cast<float>(generator() % 2001) / 1000 - 1;
  return values;
}

}  // namespace tensorgraft
