#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "core/arrays/shape.h"
#include "kernels/blocks/block_gemm.h"
#include "kernels/gemm/gemm_panel.h"
#include "kernels/low_precision/quantise_math.h"
#include "kernels/simd/simd.h"

namespace tensorgraft {
namespace {

class QuantisedKernels : public testing::TestWithParam<SimdTarget> {
 protected:
  void SetUp() override { set_simd_target(GetParam()); }
  void TearDown() override { set_simd_target(original_); }

  std::vector<uint8_t> bytes(int64_t count) {
    std::vector<uint8_t> values(count);
    for (uint8_t& value : values) value = random_();
    return values;
  }

  std::vector<float> floats(int64_t count) {
    std::vector<float> values(count);
    for (float& value : values) value = static_cast<float>(random_() % 2001) / 1000 - 1;
    return values;
  }

  void check_block_gemm(int64_t rows, int64_t columns, int64_t depth, int bits, bool has_zeros);

 private:
  SimdTarget original_ = simd_target();
  std::mt19937 random_;
};

int value_of(uint8_t byte, bool is_signed) { return is_signed ? static_cast<int8_t>(byte) : byte; }

void QuantisedKernels::check_block_gemm(int64_t rows, int64_t columns, int64_t depth, int bits,
                                        bool has_zeros) {
  SCOPED_TRACE(to_string(Ints{rows, columns, depth, bits, has_zeros}));
  const int64_t block_size = has_zeros ? 16 : 32;
  const int64_t blocks = divide_up(depth, block_size);
  const auto codes = bytes(columns * blocks * block_size * bits / 8);
  const auto scales = floats(columns * blocks);
  const auto zeros =
      has_zeros ? floats(columns * blocks) : std::vector<float>(columns * blocks, 1 << (bits - 1));
  const auto a = floats(rows * depth);
  const auto bias = floats(columns);
  std::vector<float> c(rows * columns + 1, 7);
  const PackedBlockMatrix packed(
      {depth, columns, bits, block_size, codes.data(), scales.data(), has_zeros ? zeros.data() : nullptr});
  block_gemm(a.data(), rows, packed, bias.data(), c.data(), Threads(2));
  for (int64_t i = 0; i < rows * columns; ++i) {
    const int64_t j = i % columns;
    double sum = bias[j];
    double magnitude = 1;
    for (int64_t k = 0; k < depth; ++k) {
      const int64_t bit = (j * blocks * block_size + k) * bits;
      const int64_t block = j * blocks + k / block_size;
      const double code = (codes[bit / 8] >> (bit % 8)) % (1 << bits);
      const double term = a[i / columns * depth + k] * (code - zeros[block]) * scales[block];
      sum += term;
      magnitude += std::abs(term);
    }
    ASSERT_NEAR(c[i], sum, magnitude * 1e-6);
  }
  ASSERT_EQ(c.back(), 7);
}

TEST_P(QuantisedKernels, BlockGemmAroundTileEdges) {
  const int64_t width = panel_width();
  bool has_zeros = false;
  for (const int bits : {2, 4, 8}) {
    for (const int64_t rows : {1, 2, 7}) {
      for (const int64_t columns : {width - 1, width, 2 * width + 1}) {
        for (const int64_t depth : {int64_t{1}, int64_t{32}, int64_t{33}, 4096 / width, 4096 / width + 19}) {
          check_block_gemm(rows, columns, depth, bits, has_zeros = !has_zeros);
        }
      }
    }
  }
  check_block_gemm(245, 40, 64, 4, true);
}

TEST_P(QuantisedKernels, RangeHoldsZeroAndSkipsNan) {
  for (int64_t count = 2; count < 70; ++count) {
    for (int64_t at = 0; at < count; ++at) {
      std::vector<float> values(count, NAN);
      values[at] = 3;
      EXPECT_EQ(range_with_zero(values.data(), count).lowest, 0);
      values[(at + 1) % count] = -2;
      const FloatRange range = range_with_zero(values.data(), count);
      ASSERT_TRUE(range.lowest == -2 && range.highest == 3) << count << " " << at;
    }
  }
}

TEST_P(QuantisedKernels, BytesRoundToEvenAndSaturate) {
  std::vector<float> values = {NAN, INFINITY, -INFINITY, 1e30F, -1e30F};
  for (int i = -600; i < 600; ++i) values.push_back(static_cast<float>(i) / 8);
  for (const bool is_signed : {false, true}) {
    for (const size_t count : {size_t{1}, size_t{15}, size_t{16}, size_t{17}, values.size()}) {
      const ByteCoding coding = {0.25, 201, is_signed};
      const int zero = value_of(coding.zero_point, is_signed);
      const float lowest = is_signed ? -128 : 0;
      std::vector<uint8_t> codes(count + 1, 7);
      std::vector<float> restored(count + 1, 7);
      quantise_bytes(coding, values.data(), codes.data(), count);
      dequantise_bytes(coding, codes.data(), restored.data(), count);
      for (size_t i = 0; i < count; ++i) {
        const float code =
            i == 0 ? lowest : std::clamp(std::nearbyint(values[i] * 4) + zero, lowest, lowest + 255);
        ASSERT_EQ(value_of(codes[i], is_signed), code) << values[i];
        ASSERT_EQ(restored[i], (code - zero) / 4);
      }
      ASSERT_TRUE(codes.back() == 7 && restored.back() == 7);
    }
  }
}

TEST_P(QuantisedKernels, BytesNearTiesAreThoseOfADivision) {
  std::vector<float> scales = floats(100);
  scales.insert(scales.end(), {std::nextafter(2.F, 0.F), 1e-30F, 1e30F, 1e-42F});
  for (const float factor : scales) {
    const float scale = factor == 0 ? 1 : std::abs(factor);
    std::vector<float> values;
    for (int code = 0; code < 256; ++code) {
      const float tie = (static_cast<float>(code) + 0.5F) * scale;
      values.insert(values.end(), {std::nextafter(tie, 0.F), tie, std::nextafter(tie, INFINITY)});
    }
    std::vector<uint8_t> codes(values.size());
    quantise_bytes({scale}, values.data(), codes.data(), std::ssize(values));
    for (size_t i = 0; i < values.size(); ++i) {
      ASSERT_EQ(codes[i], std::min(255.F, std::nearbyint(values[i] / scale))) << values[i] << " / " << scale;
    }
  }
}

TEST_P(QuantisedKernels, LargestMagnitudeKeepsANaN) {
  for (const int64_t count : {1, 7, 16, 33, 70}) {
    for (int64_t at = 0; at < count; ++at) {
      std::vector<float> values(count, 2);
      values[at] = -3;
      ASSERT_EQ(largest_magnitude(values.data(), count), 3);
      values[count - 1 - at] = -NAN;
      ASSERT_TRUE(std::isnan(largest_magnitude(values.data(), count)));
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Targets, QuantisedKernels, testing::ValuesIn(supported_simd_targets()));

}  // namespace
}  // namespace tensorgraft
