#pragma once

#include <cstdint>

// The leaf loops of the integer product. Operands are widened to 16 bits and multiplied in pairs, as x86's
// 8-bit multiply-add saturates.

namespace tensorgraft {

inline constexpr int64_t kWidestIntegerPanel = 64;

/// The columns of a panel of the right operand, under the SIMD target in use.
int64_t integer_panel_width();

/// Writes (from[i] ^ flip) - zero, and a 0 after an odd count. Returns their sum.
int32_t centre_row(const uint8_t* from, int64_t count, uint8_t flip, int zero, int16_t* to);

/// Interleaves each two rows, with their bytes xor `flip`, and pads to a whole panel of even depth.
void pack_integer_panel(const uint8_t* from, int64_t row_stride, int64_t depth, int64_t columns, uint8_t flip,
                        int8_t* to);

/// Centred rows of the left operand times one panel of the right.
struct IntegerPanel {
  const int16_t* a = nullptr;
  const int32_t* row_sums = nullptr;
  const int8_t* b = nullptr;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t depth = 0;  ///< Even.

  /// One of the two is set.
  int32_t* sums = nullptr;
  float* scaled = nullptr;
  int64_t out_stride = 0;

  int32_t b_zero[kWidestIntegerPanel] = {};
  float scale[kWidestIntegerPanel] = {};
  float bias[kWidestIntegerPanel] = {};
};

void multiply_integer_panel(const IntegerPanel& panel);

}  // namespace tensorgraft
