#include <algorithm>
#include <cmath>
#include <numbers>

#include "kernels/column_math.h"
#include "kernels/each_target.h"
#include "kernels/row_math.h"
#include "kernels/vector_math.h"
#include "kernels/window_math.h"

namespace tensorgraft {
namespace {

using Kind = Activation::Kind;

const std::initializer_list<int64_t> kLengths = {1, 3, 4, 7, 8, 9, 15, 16, 17, 31, 33, 64, 65, 131};

TEST(Activate, AgreesWithDoubleAndKeepsNaN) {
  const std::vector<std::pair<Activation, double (*)(double)>> cases = {
      {{Kind::kRelu}, [](double x) { return std::max(x, 0.0); }},
      {{Kind::kClip, -1, 2}, [](double x) { return std::clamp(x, -1.0, 2.0); }},
      {{Kind::kHardSwish}, [](double x) { return x * std::clamp(x / 6 + 0.5, 0.0, 1.0); }},
      {{Kind::kSigmoid}, [](double x) { return 1 / (1 + std::exp(-x)); }},
      {{Kind::kSwish, 2}, [](double x) { return x / (1 + std::exp(-2 * x)); }},
      {{Kind::kTanh}, [](double x) { return std::tanh(x); }},
      {{Kind::kGelu}, [](double x) { return x * std::erfc(-x / std::numbers::sqrt2) / 2; }},
      {{Kind::kGeluTanh},
       [](double x) {
         return x * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x))) / 2;
       }},
      {{Kind::kErf}, [](double x) { return std::erf(x); }},
      {{Kind::kExp}, [](double x) { return std::exp(x); }},
      {{Kind::kSin}, [](double x) { return std::sin(x); }},
      {{Kind::kCos}, [](double x) { return std::cos(x); }},
      {{Kind::kRound}, [](double x) { return std::nearbyint(x); }},
      {{Kind::kFloor}, [](double x) { return std::floor(x); }},
  };
  for_each_target([&] {
    for (const auto& [f, exact] : cases) {
      for (const int64_t length : kLengths) {
        std::vector<float> x = random_floats(length, length);
        for (float& value : x) value *= length % 2 == 0 ? 12 : 3;
        x.push_back(NAN);
        std::vector<float> y(length + 2, 77);
        activate(f, x.data(), y.data(), length + 1);
        for (int64_t i = 0; i < length; ++i) {
          ASSERT_NEAR(y[i], exact(x[i]), 4e-7 * std::max(1.0, std::abs(exact(x[i]))))
              << static_cast<int>(f.kind) << " of " << x[i];
        }
        ASSERT_TRUE(std::isnan(y[length])) << static_cast<int>(f.kind);
        ASSERT_EQ(y[length + 1], 77);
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
      add_columns(x.data(), kTaps, kPixels * channels, nullptr, totals.data());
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
