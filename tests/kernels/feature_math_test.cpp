#include "kernels/vector/feature_math.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/each_target.h"

namespace tensorgraft {
namespace {

constexpr int64_t kFeatureCounts[] = {1, 3, 4, 7, 8, 9, 15, 16, 17, 33, 100};

TEST(FeatureMath, DistancesKeepTheirDigitsFarFromTheOrigin) {
  for_each_target([] {
    for (const int64_t rows : {1, 3, 4, 9}) {
      for (const int64_t features : kFeatureCounts) {
        const int64_t count = padded_vector_count(features);
        std::vector<float> x = random_floats(rows * features);
        std::vector<float> columns = random_floats(features * count, 2);
        for (std::vector<float>* values : {&x, &columns}) {
          for (float& value : *values) value += 1000;
        }
        std::vector<float> out(rows * count);
        squared_distances(x.data(), rows, features, columns.data(), count, out.data());
        for (int64_t at = 0; at < rows * count; ++at) {
          double sum = 0;
          for (int64_t i = 0; i < features; ++i)
            sum += std::pow(double{x[at / count * features + i]} - columns[i * count + at % count], 2);
          ASSERT_NEAR(out[at], sum, sum * static_cast<double>(features) * 0x1p-23);
        }
      }
    }
  });
}

TEST(FeatureMath, WideDotsDoNotOverflow) {
  for_each_target([] {
    for (const int64_t count : kFeatureCounts) {
      std::vector<float> a = random_floats(count);
      for (float& value : a) value *= 1e30F;
      double sum = 0;
      for (const double value : a) sum += value * value;
      ASSERT_NEAR(wide_dot(a.data(), a.data(), count), sum, sum * 1e-14);
    }
  });
}

TEST(FeatureMath, TheFirstOfTheBestTargetsWins) {
  for_each_target([] {
    for (const int64_t rows : kFeatureCounts) {
      constexpr int64_t kTargets = 5;
      std::vector<float> scores = random_floats(kTargets * rows);
      for (float& score : scores) score = score > 0.9F ? NAN : std::round(score * 2);
      std::vector<int32_t> best(rows);
      best_targets(scores.data(), rows, kTargets, best.data());
      for (int64_t row = 0; row < rows; ++row) {
        std::vector<float> own;
        for (int64_t target = 0; target < kTargets; ++target) own.push_back(scores[target * rows + row]);
        ASSERT_EQ(best[row], std::max_element(own.begin(), own.end()) - own.begin());
      }
    }
  });
}

TEST(FeatureMath, RanksAreThoseOfAStableSort) {
  for_each_target([] {
    for (const int64_t count : kFeatureCounts) {
      std::vector<int32_t> keys;
      for (const float value : random_floats((count + 15) / 16 * 16))
        keys.push_back(static_cast<int32_t>(value * 9));
      keys[0] = INT32_MIN;
      std::vector<int32_t> ranks(keys.size());
      rank_keys(keys.data(), count, ranks.data());
      std::vector<int32_t> order(count);
      std::iota(order.begin(), order.end(), 0);
      std::stable_sort(order.begin(), order.end(), [&](int32_t a, int32_t b) { return keys[a] > keys[b]; });
      for (int64_t rank = 0; rank < count; ++rank) ASSERT_EQ(ranks[order[rank]], rank);
    }
  });
}

}  // namespace
}  // namespace tensorgraft
