#pragma once

#include <cstdint>

// Loops over a row of a mask, and over rows from which a few elements are picked.

namespace tensorgraft {

/// What a flag of zero does to a score. The first two differ only for a score of NaN or infinity.
enum class KeepMode {
  kHides,              ///< Sets it to -inf, after anything is added.
  kAddsMinusInfinity,  ///< Adds -inf.
  kZeroesProduct,      ///< Sets it to zero, before anything is added.
};

void apply_keep(KeepMode mode, const uint8_t* keep, float* scores, int64_t count);

/// The positions from `start` up to `end`.
struct Interval {
  int64_t start = 0;
  int64_t end = 0;

  int64_t size() const { return end - start; }
};

/// What is left of `part` without the zeros at either end.
Interval trim_zeros(const uint8_t* row, Interval part);

/// What is left of `part` without the elements of `limit` or less at either end.
Interval trim_low(const float* row, Interval part, float limit);

/// The 32-bit words of room that `find_largest` needs.
constexpr int64_t room_for_largest(int64_t size) { return (size + 15) / 16 * 16; }

/// The positions of the `count` largest elements, largest first. As in TopK, NaN is above all and the lower
/// position wins a tie. It takes a pass for each, so it suits few. `size` is below 2^31.
void find_largest(const float* row, int64_t size, int64_t count, int32_t* room, int64_t* positions);

}  // namespace tensorgraft
