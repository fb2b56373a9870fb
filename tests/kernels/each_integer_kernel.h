#pragma once

#include "kernels/each_target.h"
#include "kernels/low_precision/byte_dots.h"

namespace tensorgraft {

/// Calls `body` under each SIMD target, without dot products and then with each kind that the CPU has.
template <class Body>
void for_each_integer_kernel(Body body) {
  const DotInstructions usual = dot_instructions();
  const bool used_narrow_dots = set_narrow_dots(false);
  set_dot_instructions(DotInstructions::kNone);
  for_each_target(body);
  set_narrow_dots(has_narrow_dots());
  for_each_target([&] {
    SCOPED_TRACE("AVX-VNNI or Arm's dot product");
    if (byte_dots() == ByteDots::kFours) body();
  });
  for (const DotInstructions instructions : supported_dot_instructions()) {
    if (instructions != DotInstructions::kBytes && instructions != DotInstructions::kAmx) continue;
    SCOPED_TRACE(instructions == DotInstructions::kAmx ? "AMX" : "VNNI");
    set_dot_instructions(instructions);
    body();
  }
  set_dot_instructions(usual);
  set_narrow_dots(used_narrow_dots);
}

inline std::vector<uint8_t> random_bytes(int64_t count, unsigned seed) {
  std::mt19937 generator(seed);
  std::vector<uint8_t> values(count);
  for (uint8_t& value : values) value = generator();
  return values;
}

inline int value_of(uint8_t byte, bool is_signed) { return is_signed ? static_cast<int8_t>(byte) : byte; }

}  // namespace tensorgraft
