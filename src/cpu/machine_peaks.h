#pragma once

#include <cstddef>

#include "core/threads/threads.h"

namespace tensorgraft {

/// What these threads achieve at best, measured on the spot in about a fifth of a second.
struct MachinePeaks {
  double flops_per_second = 0;     ///< Of our float32 product, on operands in the first-level cache.
  double bytes_per_second = 0;     ///< Of reading a working set of the given size again and again.
  double bfloat16_per_second = 0;  ///< As `flops_per_second`; 0 if the CPU cannot multiply bfloat16.
  double int8_per_second = 0;

  static MachinePeaks measure(const Threads& threads, size_t working_set);
};

}  // namespace tensorgraft
