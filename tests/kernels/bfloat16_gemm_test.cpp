#include "kernels/low_precision/bfloat16_gemm.h"

#include <gtest/gtest.h>

#include <bit>
#include <cmath>

#include "kernels/each_bfloat16_kernel.h"
#include "kernels/each_target.h"
#include "kernels/low_precision/dot_operands.h"
#include "kernels/overlapping_rows.h"

namespace tensorgraft {
namespace {

float widened(uint16_t half) { return std::bit_cast<float>(uint32_t{half} << 16); }

TEST(BFloat16, NarrowingRoundsToEvenAndKeepsNan) {
  for_each_bfloat16_kernel([] {
    std::vector<float> values = random_floats(37);
    values.insert(values.end(), {257, 259, -257, 0, INFINITY, -INFINITY, std::bit_cast<float>(0x7F800001),
                                 std::bit_cast<float>(0xFFFFFFFF)});
    std::vector<uint16_t> halves(values.size() + 1, 7);
    narrow_rows(values.data(), 0, 1, std::ssize(values), halves.data(), 0);
    for (size_t i = 0; i < values.size(); ++i) {
      ASSERT_TRUE(std::isnan(values[i]) ? std::isnan(widened(halves[i]))
                                        : widened(halves[i]) == rounded_to_bfloat16(values[i]))
          << values[i];
    }
    ASSERT_EQ(halves.back(), 7);
  });
}

/// Each bit of `form` changes one thing about the operands.
void check_product(const OverlappingRows& left, int64_t columns, unsigned form) {
  SCOPED_TRACE(to_string(Ints{left.rows, left.lines, left.piece, left.pieces, columns, form}));
  const bool transposed = (form & 1) != 0;
  const bool is_a_float32 = (form & 2) != 0;
  const int64_t depth = left.piece * left.pieces;
  const int64_t stride = columns + 1;
  const auto a = random_floats(left.elements(), 1);
  const auto b = random_floats(depth * columns, 2);
  const auto addends = random_floats(left.rows * columns, 3);
  std::vector<uint16_t> narrow(a.size());
  narrow_rows(a.data(), 0, 1, std::ssize(a), narrow.data(), 0);
  const MatrixView view = {b.data(), depth, columns, transposed ? 1 : columns, transposed ? depth : 1};
  // NaNs, which no padding may keep.
  std::vector<std::byte> memory(PackedBFloat16Matrix::bytes_needed(view), std::byte{0xFF});
  const PackedBFloat16Matrix packed(view, memory.data());
  const auto multiply = [&](void* out, bool is_out_narrow) {
    const SumEpilogue epilogue = {.out = out,
                                  .stride = stride,
                                  .scale = 0.5,
                                  .bias = addends.data(),
                                  .residual = addends.data(),
                                  .residual_stride = columns};
    bfloat16_gemm({is_a_float32 ? static_cast<const void*>(a.data()) : narrow.data(), is_a_float32,
                   is_out_narrow, epilogue},
                  left.grid(is_a_float32 ? 4 : 2), packed, Threads(2));
  };
  // The extra column must stay as it is.
  std::vector<float> c(left.rows * stride, 7);
  std::vector<uint16_t> narrow_c(c.size(), std::bit_cast<uint32_t>(7.F) >> 16);
  multiply(c.data(), false);
  multiply(narrow_c.data(), true);
  for (int64_t i = 0; i < left.rows; ++i) {
    for (int64_t j = 0; j < columns; ++j) {
      double sum = double{addends[j]} + addends[i * columns + j];
      double magnitude = 2;
      for (int64_t k = 0; k < depth; ++k) {
        const double term = rounded_to_bfloat16(a[left.index(i, k)]) *
                            rounded_to_bfloat16(b[k * view.row_stride + j * view.column_stride]) / 2;
        sum += term;
        magnitude += std::abs(term);
      }
      ASSERT_NEAR(c[i * stride + j], sum, magnitude * 1e-6);
    }
    ASSERT_EQ(c[i * stride + columns], 7);
  }
  for (size_t i = 0; i < c.size(); ++i) ASSERT_EQ(widened(narrow_c[i]), rounded_to_bfloat16(c[i]));
}

TEST(BFloat16, ProductsAroundTileEdges) {
  for_each_bfloat16_kernel([] {
    unsigned form = 0;
    for (const int64_t rows : {1, 2, 3, 4, 5, 6, 7, 8, 9, 16, 17, 25, 33, 49}) {
      for (const int64_t columns : {1, 17, 33, 64, 65}) {
        for (const int64_t piece : {2, 7, 32}) {
          ++form;
          check_product({rows, 1, piece, 1 + form / 4 % 3}, columns, form);
        }
      }
    }
    check_product({245, 1, 68, 2}, 20, 0);
    check_product({30, 1, 130, 1}, 200, 1);
    check_product({30, 1, 131, 1}, 200, 2);
  });
}

TEST(BFloat16, ProductsOfLinesOfAnyLength) {
  for_each_bfloat16_kernel([] {
    for (const int64_t line : {7, 14, 17, 30, 48}) {
      check_product({7 * line, 7, 32, 2}, 70, 0);
      check_product({3 * line, 3, 64, 1}, 130, 3);
    }
  });
}

}  // namespace
}  // namespace tensorgraft
