#include "kernels/low_precision/integer_gemm.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "kernels/each_target.h"
#include "kernels/low_precision/dot_tiles.h"
#include "kernels/low_precision/integer_gemm_panel.h"
#include "kernels/overlapping_rows.h"

namespace tensorgraft {
namespace {

/// Calls `body` under each SIMD target, and under AVX-512 with VNNI, with AMX and with neither.
template <class Body>
void for_each_integer_kernel(Body body) {
  const DotInstructions usual = dot_instructions();
  set_dot_instructions(DotInstructions::kNone);
  for_each_target(body);
  for (const DotInstructions instructions : supported_dot_instructions()) {
    if (instructions != DotInstructions::kBytes && instructions != DotInstructions::kAmx) continue;
    SCOPED_TRACE(instructions == DotInstructions::kAmx ? "AMX" : "VNNI");
    set_dot_instructions(instructions);
    body();
  }
  set_dot_instructions(usual);
}

std::vector<uint8_t> random_bytes(int64_t count, unsigned seed) {
  std::mt19937 generator(seed);
  std::vector<uint8_t> values(count);
  for (uint8_t& value : values) value = generator();
  return values;
}

int value_of(uint8_t byte, bool is_signed) { return is_signed ? static_cast<int8_t>(byte) : byte; }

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

TEST(IntegerGemm, DoesNotSaturate) {
  for_each_integer_kernel([] {
    constexpr int64_t kDepth = 64;
    const std::vector<uint8_t> a(kDepth, 255);
    for (const int weight : {-128, 127}) {
      const std::vector<uint8_t> b(kDepth, weight);
      int32_t sum = 0;
      integer_gemm({.a = a.data(), .epilogue = {.out = &sum, .keeps_sums = true}}, {{1}, {kDepth}},
                   PackedByteMatrix({b.data(), true, kDepth, 1}));
      EXPECT_EQ(sum, kDepth * 255 * weight);
    }
  });
}

TEST(IntegerGemm, DepthwiseSumsAreExact) {
  for_each_target([] {
    constexpr int64_t kRows = 27;
    constexpr int64_t kTaps = 3;
    const int64_t width = integer_panel_width();
    for (const int64_t channels : {width - 1, width, width + 1}) {
      const bool is_signed = channels != width;
      const auto a = random_bytes((kRows + kTaps) * channels + width, 1);
      const auto taps = random_bytes(kTaps * channels, 2);
      const auto zeros = random_bytes(channels, 3);
      std::vector<int32_t> sums(kRows * channels);
      PackedByteTaps({taps.data(), is_signed, kTaps, channels}, {zeros.data(), false})
          .multiply({a.data(), false, {zeros.data()}, {}, nullptr, {sums.data(), channels, true}},
                    {{kRows}, {channels}, {0, channels, 2 * channels}, true}, Threads());
      for (int64_t i = 0; i < kRows * channels; ++i) {
        int sum = 0;
        for (int64_t t = 0; t < kTaps; ++t) {
          sum += (a[i + t * channels] - zeros[0]) * (value_of(taps[t * channels + i % channels], is_signed) -
                                                     value_of(zeros[i % channels], is_signed));
        }
        ASSERT_EQ(sums[i], sum);
      }
    }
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
  if (form / 27 == 1) e.rounding = {2, 131, form % 4 < 2};
  finish_sums({sums, false, kRows, columns}, e);
  for (int64_t i = 0; i < kRows; ++i) {
    for (int64_t j = 0; j < columns; ++j) {
      const int64_t at = i * stride + j;
      double x = (5 * numbers[i * width + j] - 1100) * 0.25 * scales[j] + floats[j];
      if (e.rounding) x = decoded(code_of(x, *e.rounding), *e.rounding);
      if (e.residual_coding)
        x += decoded(value_of(numbers[at], e.residual_coding->is_signed), *e.residual_coding);
      if (e.residual == floats.data()) x += floats[at];
      x = form % 3 == 1 ? std::clamp(x, -9., 30.25) : form % 3 == 2 && x < 0 ? x / 4 : x;
      ASSERT_EQ(e.coding ? value_of(codes[at], e.coding->is_signed) : results[at],
                e.coding ? code_of(x, *e.coding) : x);
    }
    ASSERT_TRUE(codes[i * stride + columns] == 7 && results[i * stride + columns] == 7);
  }
}

TEST(IntegerGemm, EveryEpilogueOnWholeAndRaggedPanels) {
  for_each_target([] {
    const int64_t width = integer_panel_width();
    for (const int64_t columns : {int64_t{1}, width / 2, width - 1, width}) {
      for (unsigned form = 0; form < 54; ++form) check_epilogue(columns, form);
    }
  });
}

}  // namespace
}  // namespace tensorgraft
