#pragma once

// Loops that move 8-bit codes and map them to others.

#include <cstdint>
#include <span>

#include "kernels/low_precision/quantise_math.h"

namespace tensorgraft {

template <class Byte>
struct StridedRows {
  Byte* data;
  int64_t stride;

  StridedRows at(int64_t row, int64_t column) const { return {data + row * stride + column, stride}; }
};
using RowsIn = StridedRows<const uint8_t>;
using RowsOut = StridedRows<uint8_t>;

struct RowsSize {
  int64_t rows;
  int64_t columns;
};

/// out = in ^ flip. Short rows are quick.
void copy_rows(RowsIn in, RowsOut out, RowsSize size, uint8_t flip = 0);

inline void flip_bytes(const uint8_t* in, uint8_t flip, uint8_t* out, int64_t count) {
  copy_rows({in, count}, {out, count}, {1, count}, flip);
}

/// out = table[in], for a table of 256 bytes. `out` may be `in`.
void look_up_rows(const uint8_t* table, RowsIn in, RowsOut out, RowsSize size);

/// out[i * planes.rows + p] = in[p, i] ^ flip, which makes an image channels-last.
void interleave_planes(RowsIn in, RowsSize planes, uint8_t flip, uint8_t* out);

/// quantise(clamp(dequantise(a) + dequantise(b), low, high))
struct CodeSum {
  ByteCoding a;
  ByteCoding b;
  ByteCoding result;
  float low;
  float high;
};

/// `out` may be either operand.
void add_codes(const CodeSum& sum, const uint8_t* a, const uint8_t* b, uint8_t* out, int64_t count);

/// Writes the largest of the runs at `start + offset`, xor `flip`, as a dense row for each start. It reads
/// whole vectors.
void largest_bytes(std::span<const uint8_t* const> starts, std::span<const int64_t> offsets, uint8_t flip,
                   uint8_t* out, int64_t count);

}  // namespace tensorgraft
