#pragma once

#include <gtest/gtest.h>

#include <cmath>

#include "kernels/low_precision/bfloat16_gemm.h"
#include "kernels/low_precision/dot_tiles.h"

namespace tensorgraft {

/// To eight significant bits, with ties to even.
inline double rounded_to_bfloat16(double x) {
  int exponent = 0;
  const double fraction = std::frexp(x, &exponent);
  return std::ldexp(std::nearbyint(fraction * 256), exponent - 8);
}

/// Calls `body` under each way of multiplying bfloat16 that the CPU can run or emulate.
template <class Body>
void for_each_bfloat16_kernel(Body body) {
  const DotInstructions usual = dot_instructions();
  int kinds = 0;
  for (const DotInstructions instructions : supported_dot_instructions()) {
    set_dot_instructions(instructions);
    if (!has_bfloat16_dots()) continue;
    SCOPED_TRACE(static_cast<int>(instructions));
    ++kinds;
    body();
  }
  set_dot_instructions(usual);
  if (kinds == 0) GTEST_SKIP() << "these kernels need AVX-512";
}

}  // namespace tensorgraft
