#include "kernels/low_precision/integer_gemm.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "kernels/each_integer_kernel.h"
#include "kernels/low_precision/integer_gemm_panel.h"
#include "kernels/overlapping_rows.h"

namespace tensorgraft {
namespace {

/// Each bit of `form` changes one thing about the operands.
void check_sums(int64_t rows, int64_t columns, int64_t piece, int64_t pieces, unsigned form,
                int64_t lines = 1) {
  SCOPED_TRACE(to_string(Ints{rows, columns, piece, pieces, form, lines}));
  const bool a_signed = (form & 1) != 0;
  const bool b_signed = (form & 2) != 0;
  const bool is_column_major = (form & 4) != 0;
  const bool has_b_zeros = (form & 8) != 0;
  const bool has_one_a_zero = (form & 16) != 0;
  const int64_t depth = piece * pieces;
  const OverlappingRows left = {rows, lines, piece, pieces};
  const auto a = random_bytes(left.elements(), 1);
  const auto b = random_bytes(depth * columns, 2);
  const auto a_zero = random_bytes(rows, 3);
  const auto b_zero = random_bytes(columns, 4);
  const std::vector<int32_t> bias(b_zero.rbegin(), b_zero.rend());
  // The extra column must stay as it is.
  const int64_t stride = columns + 1;
  std::vector<int32_t> sums(rows * stride, 7);
  const IntegerProduct product = {a.data(),
                                  a_signed,
                                  {a_zero.data(), has_one_a_zero},
                                  {has_b_zeros ? b_zero.data() : nullptr, false},
                                  bias.data(),
                                  {sums.data(), stride, true}};
  integer_gemm(product, left.grid(1),
               PackedByteMatrix({b.data(), b_signed, depth, columns, is_column_major, pieces}), Threads(2));
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t j = 0; j < columns; ++j) {
      int sum = bias[j];
      for (int64_t k = 0; k < depth; ++k) {
        sum += (value_of(a[left.index(i, k)], a_signed) - value_of(product.a_zero[i], a_signed)) *
               (value_of(b[is_column_major ? j * depth + k : k * columns + j], b_signed) -
                value_of(product.b_zero[j], b_signed));
      }
      ASSERT_EQ(sums[i * stride + j], sum);
    }
    ASSERT_EQ(sums[i * stride + columns], 7);
  }
}

TEST(IntegerGemm, SumsAreExactAroundTileEdges) {
  for_each_integer_kernel([] {
    const int64_t width = integer_panel_width();
    unsigned form = 0;
    for (const int64_t rows : {1, 2, 3, 4, 5, 6, 7, 8, 9, 16, 17, 25, 33, 49}) {
      for (const int64_t columns : {int64_t{1}, width / 4 + 1, width / 2 + 1, width, width + 1}) {
        for (const int64_t piece : {0, 1, 4, 7, 16, 64}) {
          form += 7;
          check_sums(rows, columns, piece, 1 + form % 3, form);
        }
      }
    }
    check_sums(245, 20, 68, 2, 18);
    check_sums(30, 200, 131, 1, 13);
    for (const int64_t line : {7, 14, 17, 30, 48}) {
      check_sums(7 * line, 70, 64, 2, 24, 7);
      check_sums(3 * line, 130, 128, 1, 3, 3);
    }
  });
}

/// Inputs of 255, and then of 0 and 255 in turn, meet weights that `draw` gives.
template <class Draw>
void check_extremes(int64_t piece, Draw draw) {
  constexpr int64_t kRows = 11;
  constexpr int64_t kPieces = 3;
  const int64_t columns = integer_panel_width() + 3;
  const int64_t depth = kPieces * piece;
  std::mt19937 generator(piece);
  std::vector<uint8_t> a(kRows * depth, 255);
  for (int64_t i = depth; i < kRows * depth; ++i) a[i] = generator() % 3 == 0 ? 0 : 255;
  std::vector<uint8_t> b(depth * columns);
  for (uint8_t& weight : b) weight = draw(generator);
  const PackedByteMatrix packed({b.data(), true, depth, columns, false, kPieces});
  // As int8 the same inputs are the largest and the smallest too, and they are copied.
  for (const bool is_signed : {false, true}) {
    std::vector<uint8_t> given = a;
    for (uint8_t& byte : given) byte ^= is_signed ? 0x80 : 0;
    std::vector<int32_t> sums(kRows * columns);
    integer_gemm({.a = given.data(), .is_a_signed = is_signed, .epilogue = {sums.data(), columns, true}},
                 {{kRows}, {depth}, {0, piece, 2 * piece}}, packed);
    for (int64_t i = 0; i < kRows * columns; ++i) {
      int sum = 0;
      for (int64_t k = 0; k < depth; ++k)
        sum += value_of(given[i / columns * depth + k], is_signed) *
               value_of(b[k * columns + i % columns], true);
      ASSERT_EQ(sums[i], sum) << piece;
    }
  }
}

TEST(IntegerGemm, ExtremeOperandsDoNotSaturate) {
  for_each_integer_kernel([] {
    for (const int64_t piece : {4, 12, 31, 64}) {
      // Two or four of these fill a 16-bit sum, or only just overflow it.
      for (const int weight : {-128, 127, -65, -64, 64, 65, -33, -32, 32, 33})
        check_extremes(piece, [=](std::mt19937&) { return weight; });
      check_extremes(piece, [](std::mt19937& g) { return g() % 2 == 0 ? -128 : 127; });
      // Small weights let steps share their sums, and the rare large ones then have to be taken out.
      check_extremes(piece, [](std::mt19937& g) { return g() % 3000 == 0 ? 127 + g() % 2 : g() % 65 - 32; });
    }
  });
}

TEST(IntegerGemm, OnlyWhatCouldSaturateIsTakenOutOfAPanel) {
  for_each_integer_kernel([] {
    if (byte_dots() != ByteDots::kPairs) return;
    constexpr int64_t kDepth = 256;
    const auto excess_of = [](int usual, int outlier) {
      std::vector<uint8_t> b(kDepth, usual);
      b[77] = outlier;
      return *PackedByteMatrix({b.data(), true, kDepth, 1}).excess(0);
    };
    EXPECT_TRUE(excess_of(-32, 127).joins_steps);
    EXPECT_TRUE(excess_of(-32, 127).steps.empty());
    EXPECT_EQ(excess_of(32, 33).steps.size(), 1);
    EXPECT_FALSE(excess_of(64, 64).joins_steps);
    EXPECT_TRUE(excess_of(64, 64).steps.empty());
    EXPECT_EQ(excess_of(64, 65).steps.size(), 1);
  });
}

double code_of(double x, ByteCoding coding) {
  const double lowest = coding.is_signed ? -128 : 0;
  return std::clamp(std::nearbyint(x / coding.scale) + value_of(coding.zero_point, coding.is_signed), lowest,
                    lowest + 255);
}

double decoded(double code, ByteCoding coding) {
  return (code - value_of(coding.zero_point, coding.is_signed)) * coding.scale;
}

/// Every factor is a power of two, so the results are exact and ties are common.
void check_epilogue(int64_t columns, unsigned form) {
  SCOPED_TRACE(to_string(Ints{columns, form}));
  constexpr int64_t kRows = 3;
  const int64_t width = integer_panel_width();
  const int64_t stride = columns + 1;
  const auto numbers = random_bytes(kRows * (width + 1), form);
  const std::vector<float> floats(numbers.rbegin(), numbers.rend());
  std::vector<float> scales(columns);
  for (int64_t j = 0; j < columns; ++j) scales[j] = j % 2 == 0 ? 0.5F : 2;
  alignas(64) int32_t sums[kRows * SumBlock::kMostColumns];
  for (int64_t i = 0; i < kRows * width; ++i) sums[i] = 5 * numbers[i] - 1100;
  std::vector<uint8_t> codes(kRows * stride, 7);
  std::vector<float> results(kRows * stride, 7);
  constexpr Activation kActivations[] = {
      {}, {Activation::Kind::kClip, -9, 30.25}, {Activation::Kind::kLeakyRelu, 0.25}};
  SumEpilogue e = {.out = results.data(),
                   .stride = stride,
                   .scale = 0.25,
                   .column_scale = {scales.data(), false},
                   .bias = floats.data(),
                   .residual_stride = stride,
                   .activation = kActivations[form % 3]};
  if (form / 3 % 3 > 0) e.coding = {0.5, 77, form / 3 % 3 == 2}, e.out = codes.data();
  if (form / 9 % 3 == 1) e.residual = floats.data();
  if (form / 9 % 3 == 2) e.residual = numbers.data(), e.residual_coding = {0.25, 201, form % 2 == 0};
  if (form / 27 % 2 == 1) e.rounding = {2, 131, form % 4 < 2};
  constexpr float kRowScales[kRows] = {2, -1, 0.5};
  if (form >= 54) e.row_scale = kRowScales, e.factor = scales.data();
  finish_sums({sums, false, kRows, columns}, e);
  for (int64_t i = 0; i < kRows; ++i) {
    for (int64_t j = 0; j < columns; ++j) {
      const int64_t at = i * stride + j;
      double x = (5 * numbers[i * width + j] - 1100) * 0.25 * scales[j] * (e.row_scale ? kRowScales[i] : 1) +
                 floats[j];
      if (e.rounding) x = decoded(code_of(x, *e.rounding), *e.rounding);
      if (e.residual_coding)
        x += decoded(value_of(numbers[at], e.residual_coding->is_signed), *e.residual_coding);
      if (e.residual == floats.data()) x += floats[at];
      x = form % 3 == 1 ? std::clamp(x, -9., 30.25) : form % 3 == 2 && x < 0 ? x / 4 : x;
      if (e.factor != nullptr) x *= scales[j];
      ASSERT_EQ(e.coding ? value_of(codes[at], e.coding->is_signed) : results[at],
                e.coding ? code_of(x, *e.coding) : x);
    }
    ASSERT_TRUE(codes[i * stride + columns] == 7 && results[i * stride + columns] == 7);
  }
}

TEST(IntegerGemm, EveryEpilogueOnWholeAndRaggedPanels) {
  for_each_target([] {
    const int64_t width = integer_panel_width();
    for (const int64_t columns : {int64_t{1}, width / 2, width * 3 / 4, width - 1, width}) {
      for (unsigned form = 0; form < 108; ++form) check_epilogue(columns, form);
    }
  });
}

TEST(IntegerGemm, CodesFromWholeAndRaggedTiles) {
  for_each_integer_kernel([] {
    constexpr int64_t kDepth = 12;
    const int64_t width = integer_panel_width();
    const auto table = random_bytes(256, 5);
    unsigned form = 0;
    for (const int64_t rows : {1, 5, 9, 27}) {
      for (const int64_t columns : {width / 4 + 1, width / 2, width * 3 / 4, 2 * width + 1}) {
        // The largest scale takes the sums beyond int32.
        for (const float scale : {0x1p-8F, 0x1p-2F, 0x1p20F}) {
          const auto a = random_bytes(rows * kDepth, ++form);
          const auto b = random_bytes(kDepth * columns, 2);
          const int64_t stride = columns + 1;
          std::vector<uint8_t> codes(rows * stride, 7);
          const ByteCoding coding = {2, 77};
          const SumEpilogue e = {
              .out = codes.data(),
              .stride = stride,
              .coding = coding,
              .scale = scale,
              .activation = form % 2 == 0 ? Activation() : Activation{Activation::Kind::kClip, -9, 131},
              .table = form % 5 == 0 ? table.data() : nullptr};
          integer_gemm({.a = a.data(), .epilogue = e}, {{rows}, {kDepth}},
                       PackedByteMatrix({b.data(), true, kDepth, columns}));
          for (int64_t i = 0; i < rows; ++i) {
            for (int64_t j = 0; j < columns; ++j) {
              double x = 0;
              for (int64_t k = 0; k < kDepth; ++k)
                x += a[i * kDepth + k] * value_of(b[k * columns + j], true);
              const auto code = static_cast<int>(
                  code_of(form % 2 == 0 ? x * scale : std::clamp(x * scale, -9., 131.), coding));
              ASSERT_EQ(codes[i * stride + j], e.table != nullptr ? table[code] : code) << form;
            }
            ASSERT_EQ(codes[i * stride + columns], 7);
          }
        }
      }
    }
  });
}

}  // namespace
}  // namespace tensorgraft
