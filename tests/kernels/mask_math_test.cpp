#include "kernels/vector/mask_math.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/each_target.h"

namespace tensorgraft {
namespace {

TEST(MaskMath, HidesAndTrimsEveryInterval) {
  for_each_target([] {
    constexpr int64_t kSize = 37;
    for (int64_t start = 0; start < kSize; ++start) {
      for (int64_t end = start; end <= kSize; ++end) {
        std::vector<uint8_t> keep(kSize);
        std::fill(keep.begin() + start, keep.begin() + end, 1);
        if (end - start > 2) keep[start + 1] = 0;
        std::vector<float> scores(kSize, 2);
        apply_keep(KeepMode::kHides, keep.data(), scores.data(), kSize);
        for (int64_t i = 0; i < kSize; ++i) ASSERT_EQ(scores[i], keep[i] != 0 ? 2 : -INFINITY);
        for (const Interval& left :
             {trim_zeros(keep.data(), {0, kSize}), trim_low(scores.data(), {0, kSize}, 1)}) {
          ASSERT_EQ(left.size(), end - start);
          ASSERT_TRUE(left.size() == 0 || left.start == start);
        }
      }
    }
  });
}

TEST(MaskMath, FindsTheLargestInTheOrderOfAStableSort) {
  for_each_target([] {
    for (const int64_t size : {1, 3, 4, 8, 15, 16, 17, 70}) {
      std::vector<float> row = random_floats(size, 1);
      for (float& x : row) x = std::round(3 * x);
      row[size / 2] = -INFINITY;
      row[size / 3] = -NAN;
      std::vector<int64_t> expected(size);
      std::iota(expected.begin(), expected.end(), 0);
      std::stable_sort(expected.begin(), expected.end(), [&](int64_t a, int64_t b) {
        return std::isnan(row[a]) ? !std::isnan(row[b]) : row[a] > row[b];
      });
      std::vector<int32_t> room(room_for_largest(size));
      std::vector<int64_t> found(size);
      find_largest(row.data(), size, size, room.data(), found.data());
      EXPECT_EQ(found, expected);
    }
  });
}

}  // namespace
}  // namespace tensorgraft
