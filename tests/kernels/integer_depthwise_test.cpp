#include "kernels/low_precision/integer_depthwise.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "kernels/each_integer_kernel.h"
#include "kernels/low_precision/depthwise_sums.h"

namespace tensorgraft {
namespace {

/// Each bit of `form` changes one thing about the operands.
void check_sums(int64_t channels, int64_t taps, unsigned form) {
  SCOPED_TRACE(to_string(Ints{channels, taps, form}));
  constexpr int64_t kRows = 35;
  const bool is_signed = (form & 1) != 0;
  const bool has_zeros = (form & 2) != 0;
  auto a = random_bytes((kRows + taps) * channels + tap_block_width(), 1);
  auto filters = random_bytes(taps * channels, 2);
  if ((form & 4) != 0) {
    std::fill(a.begin(), a.end(), 255);
    for (int64_t i = 0; i < taps * channels; ++i)
      filters[i] = (i % channels % 2 == 0 ? 0 : 255) ^ (is_signed ? 0x80 : 0);
  }
  const auto zeros = random_bytes(channels, 3);
  const PerLine<uint8_t> zero = {has_zeros ? zeros.data() : nullptr, false};
  const std::vector<int32_t> bias(zeros.rbegin(), zeros.rend());
  RowGrid grid = {{kRows}, {channels}, {}, true};
  for (int64_t t = 0; t < taps; ++t) grid.offsets.push_back(t * channels);
  std::vector<int32_t> sums(kRows * channels);
  PackedByteTaps({filters.data(), is_signed, taps, channels}, zero)
      .multiply({a.data(), false, {zeros.data()}, {}, bias.data(), {sums.data(), channels, true}}, grid,
                Threads());
  for (int64_t i = 0; i < kRows * channels; ++i) {
    const int64_t j = i % channels;
    int sum = bias[j];
    for (int64_t t = 0; t < taps; ++t) {
      sum += (a[i + t * channels] - zeros[0]) *
             (value_of(filters[t * channels + j], is_signed) - value_of(zero[j], is_signed));
    }
    ASSERT_EQ(sums[i], sum);
  }
}

TEST(IntegerDepthwise, SumsAreExact) {
  for_each_integer_kernel([] {
    const int64_t width = tap_block_width();
    for (const int64_t channels : {width / 2, width - 1, width, width + 1}) {
      for (const int64_t taps : {1, 4, 7, 9}) {
        for (unsigned form = 0; form < 8; ++form) check_sums(channels, taps, form);
      }
    }
  });
}

void check_sliding(int64_t channels, int64_t width, int64_t stride, int64_t padding, int heaviest) {
  SCOPED_TRACE(to_string(Ints{channels, width, stride, padding}));
  constexpr int64_t kImages = 2;
  constexpr int64_t kHeight = 5;
  const auto outputs = [&](int64_t size) { return (size + 2 * padding - 3) / stride + 1; };
  const SlidingWindow w = {
      kImages, {kHeight, width}, {outputs(kHeight), outputs(width)}, {stride, stride}, {padding, padding}};
  auto a = random_bytes(kImages * kHeight * width * channels, 1);
  std::fill_n(a.begin(), kHeight * width * channels, 255);
  // Most taps are at a bound. Three of 85 still fit in two 16-bit sums, and three of 86 do not.
  auto filters = random_bytes(9 * channels, 2);
  for (uint8_t& tap : filters) tap = std::clamp(3 * value_of(tap, true), -heaviest, std::min(heaviest, 127));
  std::vector<float> scales(channels);
  for (int64_t j = 0; j < channels; ++j) scales[j] = std::ldexp(1.F, static_cast<int>(-7 - j % 5));
  std::vector<uint8_t> codes(kImages * w.output[0] * w.output[1] * channels);
  const uint8_t zero = 99;
  const IntegerProduct product = {.a = a.data(),
                                  .a_zero = {&zero},
                                  .epilogue = {.out = codes.data(),
                                               .stride = channels,
                                               .coding = ByteCoding{1, 131},
                                               .column_scale = {scales.data(), false}}};
  const bool has_slid = PackedByteTaps({filters.data(), true, 9, channels}, {}).slide(product, w, Threads(2));
  const bool fits_cpu =
      simd_target() == SimdTarget::kAvx512 || (simd_target() == SimdTarget::kAvx2 && channels % 16 == 0);
  ASSERT_EQ(has_slid, fits_cpu && (heaviest <= 85 || byte_dots() == ByteDots::kFours));
  for (int64_t i = 0; i < std::ssize(codes) && has_slid; ++i) {
    const int64_t pixel = i / channels;
    const int64_t line = pixel / w.output[1];
    int sum = 0;
    for (int64_t t = 0; t < 9; ++t) {
      const int64_t y = line % w.output[0] * stride + t / 3 - padding;
      const int64_t x = pixel % w.output[1] * stride + t % 3 - padding;
      if (y < 0 || y >= kHeight || x < 0 || x >= width) continue;
      sum += (a[((line / w.output[0] * kHeight + y) * width + x) * channels + i % channels] - zero) *
             value_of(filters[t * channels + i % channels], true);
    }
    ASSERT_EQ(codes[i], std::clamp(std::nearbyint(sum * double{scales[i % channels]}) + 131, 0., 255.));
  }
}

TEST(IntegerDepthwise, SlidingGivesTheSameCodes) {
  for_each_integer_kernel([] {
    for (const int64_t width : {3, 4, 5, 10}) {
      for (const int64_t padding : {0, 1, 3}) {
        for (const int64_t stride : {1, 2}) {
          for (const int heaviest : {85, 86, 128})
            check_sliding(width == 5 ? 65 : 16 * (width - 2) + 32, width, stride, padding, heaviest);
        }
      }
    }
  });
}

}  // namespace
}  // namespace tensorgraft
