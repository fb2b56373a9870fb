#include <algorithm>
#include <cmath>
#include <functional>

#include "kernels/each_target.h"
#include "kernels/gemm/gemm.h"
#include "kernels/gemm/paired_weights.h"

namespace tensorgraft {
namespace {

struct PairedCase {
  PairedCase(int64_t rows, int64_t depth, int64_t columns) : rows(rows), depth(depth), columns(columns) {
    std::mt19937 generator(1);
    std::normal_distribution<float> normal;
    std::generate_n(std::back_inserter(a), rows * depth, [&] { return normal(generator); });
    std::generate_n(std::back_inserter(b), depth * columns, [&] { return normal(generator) / 50; });
  }

  PackedMatrix packed(bool allows_pairs = true) const {
    PackedMatrix matrix({b.data(), depth, columns, columns, 1});
    if (allows_pairs) matrix.allow_pairs(Threads(2));
    return matrix;
  }

  std::vector<float> product(bool allows_pairs = true) const {
    std::vector<float> c(rows * columns, NAN);
    gemm(a.data(), depth, rows, packed(allows_pairs), c.data(), columns, {}, Threads(3));
    return c;
  }

  /// A result in doubles, and the sum of its terms' magnitudes.
  std::pair<double, double> exact(int64_t row, int64_t column) const {
    std::pair<double, double> sums;
    for (int64_t k = 0; k < depth; ++k) {
      const double term = double{a[row * depth + k]} * b[k * columns + column];
      sums = {sums.first + term, sums.second + std::abs(term)};
    }
    return sums;
  }

  /// The root mean square of the errors, each over its terms' magnitudes. Where the terms are all zero, or
  /// not all finite, the result must be the exact one.
  double error(bool allows_pairs) const {
    const std::vector<float> c = product(allows_pairs);
    double squares = 0;
    for (int64_t i = 0; i < rows * columns; ++i) {
      const auto [sum, magnitude] = exact(i / columns, i % columns);
      if (magnitude > 0 && std::isfinite(magnitude)) {
        squares += std::pow((c[i] - sum) / magnitude, 2);
      } else if (std::isnan(sum) ? !std::isnan(c[i]) : c[i] != sum) {
        return INFINITY;
      }
    }
    return std::sqrt(squares / static_cast<double>(rows * columns));
  }

  void change_a(const std::function<float(float, int64_t row, int64_t k)>& f) {
    for (int64_t i = 0; i < rows * depth; ++i) a[i] = f(a[i], i / depth, i % depth);
  }
  void change_b(const std::function<float(float, int64_t k, int64_t column)>& f) {
    for (int64_t i = 0; i < depth * columns; ++i) b[i] = f(b[i], i / columns, i % columns);
  }

  int64_t rows, depth, columns;
  std::vector<float> a, b;
};

/// The kernels run on any CPU that has the instructions, whether or not they pay there.
void for_each_paired_target(const std::function<void()>& body) {
  for_each_target([&] {
    if (simd_target() != SimdTarget::kBaseline) return body();
    EXPECT_EQ(PairedCase(1, 256, 128).packed().pairs(), nullptr);
  });
}

TEST(PairedGemm, AppliesTheEpilogueAroundEveryEdge) {
  for_each_paired_target([] {
    for (const auto [rows, depth, columns] : {std::array<int64_t, 3>{64, 128, 128},
                                              {65, 208, 129},
                                              {71, 192, 175},
                                              {67, 2832, 136},
                                              {301, 192, 191}}) {
      PairedCase test(rows, depth, columns);
      test.change_a([](float x, int64_t row, int64_t k) { return row % 7 == 3 && k > 0 ? 0 : x; });
      const PackedMatrix packed = test.packed();
      ASSERT_NE(packed.pairs(), nullptr);
      const std::vector<float> bias = random_floats(columns, 3);
      const std::vector<float> residual = random_floats(rows * columns, 4);
      for (const bool is_gated : {false, true}) {
        const Activation activation = {is_gated ? Activation::Kind::kRelu : Activation::Kind::kLeakyRelu,
                                       0.25F};
        constexpr float kUntouched = 77;
        std::vector<float> c(rows * (columns + 1), kUntouched);
        const SiblingProduct product = {&packed,
                                        c.data(),
                                        columns + 1,
                                        {0.5F, bias.data(), residual.data(), columns, activation},
                                        is_gated};
        gemm(test.a.data(), depth, rows, {&product, 1}, Threads(3));
        for (int64_t i = 0; i < rows * columns; ++i) {
          const auto [sum, magnitude] = test.exact(i / columns, i % columns);
          const double x = sum / 2 + bias[i % columns];
          ASSERT_NEAR(c[i + i / columns], activation(is_gated ? x * residual[i] : x + residual[i]),
                      3e-7 * (magnitude + 1))
              << rows << "x" << depth << "x" << columns << " at " << i;
          ASSERT_EQ(c[i / columns * (columns + 1) + columns], kUntouched);
        }
      }
    }
  });
}

TEST(PairedGemm, IsAboutAsAccurateAsTheOrdinarySum) {
  using Change = std::function<float(float, int64_t, int64_t)>;
  const Change same = [](float x, int64_t, int64_t) { return x; };
  const auto power = [](int64_t exponent) { return std::ldexp(1.0F, static_cast<int>(exponent)); };
  const std::vector<std::tuple<const char*, Change, Change>> cases = {
      {"normal", same, same},
      {"rectified", [](float x, int64_t, int64_t) { return std::max(x, 0.0F); }, same},
      {"sparse", [](float x, int64_t, int64_t) { return std::max(x - 1.5F, 0.0F); }, same},
      {"offset", [](float x, int64_t, int64_t) { return x + 1000; }, same},
      {"positive weights", same, [](float x, int64_t, int64_t) { return std::abs(x) + 1; }},
      {"rows of any size", [&](float x, int64_t row, int64_t) { return x * power(3 * row - 95); }, same},
      {"columns of any size", same, [&](float x, int64_t, int64_t j) { return x * power(j / 4 - 24); }},
      {"a few small columns", same, [](float x, int64_t, int64_t j) { return j % 150 == 7 ? x * 1e-4F : x; }},
      {"an outlier", [&](float x, int64_t row, int64_t k) { return k == row ? power(row / 4) : x; }, same},
      {"a pair of outliers", [&](float x, int64_t row, int64_t k) { return k < 2 ? power(row / 6) : x; },
       same},
      {"scales that the weights undo", [](float x, int64_t, int64_t k) { return k % 3 == 0 ? x * 1e4F : x; },
       [](float x, int64_t k, int64_t) { return k % 3 == 0 ? x * 1e-4F : x; }},
      {"scales that the weights partly undo",
       [](float x, int64_t, int64_t k) { return k % 3 == 0 ? x * 30 : x; },
       [](float x, int64_t k, int64_t) { return k % 3 == 0 ? x / 30 : x; }},
      {"blocks", [](float x, int64_t, int64_t k) { return k < 32 ? x : 0; },
       [](float x, int64_t k, int64_t j) { return k / 32 == j / 16 ? 0 : x; }},
      {"faint blocks", [](float x, int64_t, int64_t k) { return k < 32 ? std::abs(x) : 0; },
       [](float x, int64_t k, int64_t j) { return std::abs(k / 32 == j / 16 ? x * 2e-3F : x) + 2e-5F; }},
      {"a smoothing kernel", [](float x, int64_t, int64_t k) { return std::abs(x) * std::exp(k / -40.0F); },
       [](float, int64_t k, int64_t j) { return std::exp(std::abs(k - 2 * j) / -60.0F); }},
      {"zero rows", [](float x, int64_t row, int64_t) { return row % 2 == 0 ? 0 : x; }, same},
      {"NaN and infinity",
       [](float x, int64_t row, int64_t k) {
         return k != row || row % 3 == 0 ? x : row % 3 == 1 ? NAN : INFINITY;
       },
       [](float x, int64_t k, int64_t j) { return k == 5 && j == 70 ? -INFINITY : x; }},
  };
  for_each_paired_target([&] {
    for (const auto& [name, left, right] : cases) {
      PairedCase test(64, 384, 192);
      test.change_a(left);
      test.change_b(right);
      EXPECT_LE(test.error(true), 3 * test.error(false)) << name;
      EXPECT_LT(test.error(true), std::sqrt(test.depth) * 0x1p-24) << name;
    }
    const PairedCase test(64, 384, 192);
    EXPECT_NE(test.product(true), test.product(false));
    EXPECT_LE(test.error(true), 1.25 * test.error(false));
  });
}

TEST(PairedGemm, KeepsExactResultsExact) {
  for_each_paired_target([] {
    PairedCase lookup(64, 256, 128);
    lookup.change_a([](float, int64_t row, int64_t k) { return k == 3 * row ? 1.0F : 0.0F; });
    EXPECT_EQ(lookup.error(true), 0);

    PairedCase whole(64, 256, 128);
    whole.change_a([](float x, int64_t, int64_t) { return std::round(x * 3000); });
    whole.change_b([](float x, int64_t, int64_t) { return x < 0 ? -1.0F : 3.0F; });
    EXPECT_EQ(whole.error(true), 0);

    PairedCase fixed_point(64, 256, 128);
    fixed_point.change_a([](float x, int64_t, int64_t) { return std::round(x * 1000); });
    fixed_point.change_b([](float x, int64_t, int64_t) { return (std::round(x * 1000) + 0.5F) / 65536; });
    EXPECT_EQ(fixed_point.error(true), 0);
  });
}

TEST(PairedGemm, GivesEqualColumnsEqualResults) {
  for_each_paired_target([] {
    PairedCase test(64, 256, 390);
    const std::vector<std::pair<int64_t, int64_t>> twins = {{1, 25}, {70, 389}};
    for (int64_t k = 0; k < test.depth; ++k) {
      for (const auto& [first, second] : twins) test.b[k * 390 + second] = test.b[k * 390 + first];
    }
    ASSERT_NE(test.packed().pairs(), nullptr);
    const std::vector<float> c = test.product();
    for (int64_t row = 0; row < test.rows; ++row) {
      for (const auto& [first, second] : twins) EXPECT_EQ(c[row * 390 + first], c[row * 390 + second]);
    }
  });
}

TEST(PairedGemm, GivesARowTheSameResultWhateverItsNeighbours) {
  for_each_paired_target([] {
    PairedCase test(70, 256, 130);
    const std::vector<float> before = test.product();
    std::rotate(test.a.begin(), test.a.begin() + 3 * test.depth, test.a.end());
    test.a[test.depth] = NAN;
    const std::vector<float> after = test.product();
    for (const int64_t row : {0, 2, 9, 66}) {
      EXPECT_TRUE(std::equal(&after[row * 130], &after[row * 130] + 130, &before[(row + 3) * 130])) << row;
    }
  });
}

}  // namespace
}  // namespace tensorgraft
