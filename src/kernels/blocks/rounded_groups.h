#pragma once

#include <cstdint>

namespace tensorgraft {

/// Consecutive values of one row, rounded to 8 bits: each is about `code * step`. The sums are negated, and
/// are what the weights' zero points are multiplied by.
struct RoundedGroup {
  /// So many products of a code and a 4-bit weight can be summed in two 16-bit halves.
  static constexpr int64_t kMostCodes = 32;

  int8_t codes[kMostCodes];
  float step;
  int32_t sum;
  int16_t half_sums[2];  ///< Of the first two codes of every four, and of the other two.
};

/// Rounds `depth` values in groups of `group_size`, which is 16 or 32, so that the largest of each becomes
/// 127. The groups are written `to_stride` apart. False if that would change more than the rounding: if a
/// value is not finite, or the largest of a group is near either end of float32's range.
bool round_row(const float* row, int64_t depth, int64_t group_size, RoundedGroup* to, int64_t to_stride);

}  // namespace tensorgraft
