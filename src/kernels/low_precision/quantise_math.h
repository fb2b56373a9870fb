#pragma once

#include <cstdint>

namespace tensorgraft {

struct FloatRange {
  float lowest = 0;
  float highest = 0;
};

/// The smallest range that holds 0 and every value that is not NaN.
FloatRange range_with_zero(const float* values, int64_t count);

/// NaN if any value is.
float largest_magnitude(const float* values, int64_t count);

/// How 8-bit codes stand for floats: (code - zero_point) * scale.
struct ByteCoding {
  float scale = 1;
  uint8_t zero_point = 0;
  bool is_signed = false;  ///< Of the codes and of the zero point.

  /// Signed codes are worked on as unsigned ones, which differ from them by 128 and so in the top bit.
  uint8_t flip() const { return is_signed ? 0x80 : 0; }
  int unsigned_zero() const { return zero_point ^ flip(); }
};

/// Rounds ties to even and saturates. NaN gives the lowest code.
void quantise_bytes(ByteCoding coding, const float* in, uint8_t* out, int64_t count);

void dequantise_bytes(ByteCoding coding, const uint8_t* in, float* out, int64_t count);

}  // namespace tensorgraft
