#include "kernels/low_precision/byte_rows.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "kernels/each_integer_kernel.h"

namespace tensorgraft {
namespace {

constexpr int64_t kLengths[] = {1, 3, 15, 16, 31, 32, 33, 64, 65, 1100};

TEST(ByteRows, CopiesAndTablesKeepToTheirRows) {
  const auto table = random_bytes(256, 1);
  for_each_integer_kernel([&] {
    for (const int64_t columns : kLengths) {
      for (const int64_t gap : {0, 5}) {
        const int64_t rows = 5000 / columns;
        const int64_t stride = columns + gap;
        const auto in = random_bytes(rows * columns, 2);
        std::vector<uint8_t> out(rows * stride, 7);
        copy_rows({in.data(), columns}, {out.data(), stride}, {rows, columns}, 0x80);
        look_up_rows(table.data(), {out.data(), stride}, {out.data(), stride}, {rows, columns});
        for (int64_t i = 0; i < rows * stride; ++i)
          ASSERT_EQ(out[i], i % stride < columns ? table[in[i / stride * columns + i % stride] ^ 0x80] : 7);
      }
    }
  });
}

TEST(ByteRows, PlanesAreInterleaved) {
  for_each_target([] {
    for (const int64_t planes : {2, 3, 4}) {
      for (const int64_t count : kLengths) {
        const auto in = random_bytes(planes * (count + 1), 1);
        std::vector<uint8_t> out(planes * count);
        interleave_planes({in.data(), count + 1}, {planes, count}, 0x80, out.data());
        for (int64_t i = 0; i < planes * count; ++i)
          ASSERT_EQ(out[i] ^ 0x80, in[i % planes * (count + 1) + i / planes]);
      }
    }
  });
}

TEST(ByteRows, SumsOfCodesRoundToEven) {
  for_each_target([] {
    for (const int64_t count : kLengths) {
      const auto a = random_bytes(count, 1);
      const auto b = random_bytes(count, 2);
      std::vector<uint8_t> out = a;
      add_codes({{0.5, 101}, {2, 3, true}, {1, 9, true}, -50, INFINITY}, out.data(), b.data(), out.data(),
                count);
      for (int64_t i = 0; i < count; ++i) {
        const double sum = std::max((a[i] - 101) * 0.5 + (value_of(b[i], true) - 3) * 2, -50.);
        ASSERT_EQ(value_of(out[i], true), std::min(std::nearbyint(sum) + 9, 127.));
      }
    }
  });
}

TEST(ByteRows, LargestBytesAroundVectorEdges) {
  const auto codes = random_bytes(1400, 1);
  const int64_t offsets[] = {0, 7, 100};
  const uint8_t* starts[] = {&codes[0], &codes[1], &codes[2]};
  for_each_target([&] {
    for (const int64_t count : kLengths) {
      std::vector<uint8_t> largest(3 * count + 1, 7);
      largest_bytes(starts, offsets, 0x80, largest.data(), count);
      for (int64_t i = 0; i < 3 * count; ++i) {
        const uint8_t* at = starts[i / count] + i % count;
        ASSERT_EQ(largest[i] ^ 0x80, std::max({at[0], at[7], at[100]}));
      }
      ASSERT_EQ(largest.back(), 7);
    }
  });
}

}  // namespace
}  // namespace tensorgraft
