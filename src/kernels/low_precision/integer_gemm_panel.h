#pragma once

#include <cstdint>

// The leaf loops of the integer product, but for the tiles in byte_dots.h. Sums lie in aligned rows of a
// panel's width, and wrap.

namespace tensorgraft {

/// The columns of a panel of the right operand, under the SIMD target in use.
int64_t integer_panel_width();

/// Rows of a panel's width.
struct PanelSource {
  const uint8_t* data;
  int64_t stride;
  int64_t depth;  ///< A multiple of four.
  uint8_t flip;   ///< Makes the bytes int8.
  bool in_fours;  ///< Whether each four rows are interleaved, or each two.
};

void pack_integer_panel(const PanelSource& source, int8_t* to, int32_t* column_sums);

/// Each works on the bytes xor `flip`.
void widen_bytes(const uint8_t* from, uint8_t flip, int16_t* to, int64_t count);
uint32_t sum_bytes(const uint8_t* from, int64_t count, uint8_t flip);

/// initial[j] = bias[j] - zero * column_sums[j]. `bias` is null, or has `columns` elements.
void start_sums(const int32_t* column_sums, uint32_t zero, const int32_t* bias, int64_t columns,
                int32_t* initial);

/// Dense rows times a panel that is interleaved in twos, plus the row `initial`.
void multiply_widened(const int16_t* a, int64_t rows, int64_t depth, const int8_t* b, const int32_t* initial,
                      int32_t* sums);

/// sums[i, j] -= of_rows[i] * of_columns[j]
void subtract_outer_product(const uint32_t* of_rows, int64_t rows, const int32_t* of_columns, int32_t* sums);

}  // namespace tensorgraft
