#include <algorithm>
#include <cmath>

#include "kernels/conv/window_math.h"
#include "kernels/each_target.h"
#include "kernels/vector/column_math.h"
#include "kernels/vector/row_math.h"
#include "kernels/vector/vector_math.h"

namespace tensorgraft {
namespace {

using Kind = Activation::Kind;

const std::initializer_list<int64_t> kLengths = {1, 3, 4, 7, 8, 9, 15, 16, 17, 31, 33, 64, 65, 131};

/// Whether `found` is `exact` to within rounding, or the same NaN or infinity.
bool is_close(float found, double exact) {
  if (std::isnan(exact)) return std::isnan(found);
  return found == static_cast<float>(exact) ||
         std::abs(found - exact) <= 4e-7 * std::max(1.0, std::abs(exact));
}

TEST(Activate, AgreesWithThePlainFormulaOfEveryRow) {
  for_each_target([] {
    for (const Activation::Row& row : Activation::table()) {
      const Activation f = {row.kind, row.kind == Kind::kClip ? -1.0F : 0.5F, 2};
      for (const int64_t length : kLengths) {
        std::vector<float> x = random_floats(length, length);
        for (float& value : x) value *= length % 2 == 0 ? 12 : 3;
        x.insert(x.end(), {0, 200, -200, 1e30F, -1e30F, NAN});
        std::vector<float> y(x.size() + 1, 77);
        activate(f, x.data(), y.data(), std::ssize(x));
        for (size_t i = 0; i < x.size(); ++i) {
          ASSERT_TRUE(is_close(y[i], f(x[i])))
              << "row " << static_cast<int>(f.kind) << " of " << x[i] << " is " << y[i];
        }
        ASSERT_TRUE(std::isnan(y[x.size() - 1]));
        ASSERT_EQ(y.back(), 77);
      }
    }
  });
}

TEST(Combine, RepeatsAnOperandAndKeepsNaN) {
  for_each_target([] {
    for (const int64_t length : kLengths) {
      const std::vector<float> x = random_floats(length);
      const float two = 2;
      const float nan = NAN;
      std::vector<float> y(length);
      combine(Arithmetic::kSub, {&two, true}, {x.data()}, y.data(), length);
      for (int64_t i = 0; i < length; ++i) ASSERT_EQ(y[i], 2 - x[i]);
      combine(Arithmetic::kMax, {x.data()}, {&nan, true}, y.data(), length);
      ASSERT_TRUE(std::isnan(y.back()));
      combine(Arithmetic::kMin, {&nan, true}, {x.data()}, y.data(), length);
      ASSERT_TRUE(std::isnan(y.back()));
    }
  });
}

TEST(Rows, SoftmaxAndNormAgreeWithDouble) {
  for_each_target([] {
    for (const int64_t length : kLengths) {
      const std::vector<float> x = random_floats(length, 1);
      const std::vector<float> scale = random_floats(length, 2);
      double mean = 0;
      double variance = 0;
      double total = 0;
      for (const double value : x) mean += value / static_cast<double>(length);
      for (const double value : x) variance += (value - mean) * (value - mean) / static_cast<double>(length);
      for (const double value : x) total += std::exp(value);
      std::vector<float> y(length);
      softmax_rows(x.data(), y.data(), 1, length);
      for (int64_t i = 0; i < length; ++i) ASSERT_NEAR(y[i], std::exp(x[i]) / total, 2e-7);
      normalize_rows({scale.data(), x.data(), 0.125F}, x.data(), y.data(), 1, length);
      for (int64_t i = 0; i < length; ++i) {
        ASSERT_NEAR(y[i], (x[i] - mean) / std::sqrt(variance + 0.125) * scale[i] + x[i], 1e-6);
      }
    }
  });
}

TEST(Windows, FoldEachChannel) {
  constexpr int64_t kPixels = 5;
  constexpr int64_t kTaps = 3;
  for_each_target([] {
    for (const int64_t channels : kLengths) {
      const std::vector<float> x = random_floats(kTaps * kPixels * channels, 1);
      const std::vector<float> weights = random_floats(kTaps * channels, 2);
      std::vector<const float*> table(kTaps * kPixels);
      for (size_t i = 0; i < table.size(); ++i) table[i] = &x[i * channels];
      std::vector<float> weighed(kPixels * channels);
      std::vector<float> largest(kPixels * channels);
      std::vector<double> totals(kPixels * channels);
      weigh_windows({table.data(), kPixels, kTaps, channels, weighed.data()}, weights.data(),
                    {1, weights.data(), x.data(), channels, {Kind::kRelu}});
      max_windows({table.data(), kPixels, kTaps, channels, largest.data()});
      add_columns(x.data(), kTaps, kPixels * channels, totals.data());
      for (int64_t i = 0; i < kPixels * channels; ++i) {
        double sum = double{weights[i % channels]} + x[i];
        double total = 0;
        float peak = -INFINITY;
        for (int64_t tap = 0; tap < kTaps; ++tap) {
          const float value = x[tap * kPixels * channels + i];
          sum += double{value} * weights[tap * channels + i % channels];
          total += value;
          peak = std::max(peak, value);
        }
        ASSERT_NEAR(weighed[i], std::max(sum, 0.0), 1e-6);
        ASSERT_NEAR(totals[i], total, 1e-6);
        ASSERT_EQ(largest[i], peak);
      }
    }
  });
}

}  // namespace
}  // namespace tensorgraft
