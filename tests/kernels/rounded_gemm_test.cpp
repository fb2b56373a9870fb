#include "kernels/blocks/rounded_gemm.h"

#include <cmath>
#include <memory>

#include "core/arrays/shape.h"
#include "core/memory/memory.h"
#include "each_integer_kernel.h"

namespace tensorgraft {
namespace {

struct Format {
  int bits = 4;
  int64_t block_size = 32;
  bool has_zeros = false;
  bool has_short_scales = false;
};

class Weights {
 public:
  Weights(int64_t depth, int64_t columns, Format format, unsigned seed = 1)
      : depth(depth), columns(columns), format(format), blocks(divide_up(depth, format.block_size)) {
    std::mt19937 random(seed);
    codes.resize(columns * blocks * format.block_size * format.bits / 8);
    for (uint8_t& code : codes) code = random();
    scales = random_floats(columns * blocks, seed);
    for (float& scale : scales) {
      if (format.has_short_scales) scale = std::round(scale * 100) / 128;
      zeros.push_back(
          static_cast<float>(format.has_zeros ? random() % (1 << format.bits) : 1 << (format.bits - 1)));
    }
    bias = random_floats(columns, seed + 1);
  }

  BlockMatrix matrix() const {
    return {depth,
            columns,
            format.bits,
            format.block_size,
            codes.data(),
            scales.data(),
            format.has_zeros ? zeros.data() : nullptr};
  }

  CodeLayer pack(Activation activation = {}) {
    const auto reserve = [&](size_t bytes) { return memory_.emplace_back(allocate_pages(bytes)).get(); };
    return {{matrix(), bias.data(), reserve, Threads(2)}, activation};
  }

  std::vector<float> times(const std::vector<float>& a, int threads = 2) {
    const int64_t rows = std::ssize(a) / depth;
    std::vector<float> out(rows * columns + 1, 7);
    const CodeLayer layer = pack();
    const RoundedProduct product = {.layer = &layer, .out = out.data()};
    rounded_gemm(a.data(), depth, rows, {&product, 1}, Threads(threads));
    EXPECT_EQ(out.back(), 7);
    out.pop_back();
    return out;
  }

  /// The formula, with the sum of its terms' magnitudes.
  std::pair<double, double> column_times(const double* row, int64_t column) const {
    double sum = bias[column];
    double magnitude = 1;
    for (int64_t k = 0; k < depth; ++k) {
      const int64_t bit = (column * blocks * format.block_size + k) * format.bits;
      const int64_t block = column * blocks + k / format.block_size;
      const double code = (codes[bit / 8] >> (bit % 8)) % (1 << format.bits);
      const double term = row[k] * ((code - zeros[block]) * scales[block]);
      sum += term;
      magnitude += std::abs(term);
    }
    return {sum, magnitude};
  }

  int64_t depth;
  int64_t columns;
  Format format;
  int64_t blocks;
  std::vector<uint8_t> codes;
  std::vector<float> scales;
  std::vector<float> zeros;
  std::vector<float> bias;

 private:
  std::vector<std::shared_ptr<std::byte>> memory_;
};

/// Rows, and what they round to. No value is near the middle between two codes.
struct Rows {
  Rows(int64_t rows, const Weights& w) {
    std::mt19937 random(rows);
    const int64_t group = std::min<int64_t>(w.format.block_size, 32);
    double step = 0;
    for (int64_t i = 0; i < rows * w.depth; ++i) {
      const bool is_peak = i % w.depth % group == 0;
      if (is_peak) step = static_cast<double>(random() % 50) / 1000;
      const double code = is_peak ? 127 - 254.0 * (random() % 2) : random() % 253 - 126.0;
      rounded.push_back(code * step);
      given.push_back(static_cast<float>((code + (is_peak ? 0 : random() % 90 / 100.0 - 0.45)) * step));
    }
  }

  std::vector<float> given;
  std::vector<double> rounded;
};

void check(int64_t rows, int64_t depth, int64_t columns, Format format) {
  SCOPED_TRACE(to_string(Ints{rows, depth, columns, format.bits, format.block_size, format.has_zeros}));
  Weights w(depth, columns, format);
  const Rows a(rows, w);
  std::vector<std::pair<double, double>> expected;
  for (int64_t i = 0; i < rows * columns; ++i)
    expected.push_back(w.column_times(&a.rounded[i / columns * depth], i % columns));
  for_each_integer_kernel([&] {
    const std::vector<float> actual = w.times(a.given);
    for (size_t i = 0; i < actual.size(); ++i)
      ASSERT_NEAR(actual[i], expected[i].first, expected[i].second * 1e-6) << i;
  });
}

TEST(RoundedGemm, AgreesWithTheFormulaAroundEachEdge) {
  int turn = 0;
  for (const int bits : {4, 8}) {
    for (const int64_t block_size : {16, 32, 64, 256}) {
      for (const bool has_zeros : {false, true}) {
        for (int64_t rows = 1; rows <= 9; ++rows, ++turn) {
          check(rows, Ints{1, 16, 33, 64, 300}[turn % 5], Ints{1, 7, 16, 31, 32, 33, 65}[turn % 7],
                {bits, block_size, has_zeros, turn % 2 == 0});
        }
      }
    }
  }
  check(70, 600, 40, {});
}

TEST(RoundedGemm, SumsOfExtremeCodesAreExact) {
  for (const int bits : {4, 8}) {
    const auto highest = static_cast<float>((1 << bits) - 1);
    for (const float code : {0.0F, highest}) {
      for (const float zero : {0.0F, (highest + 1) / 2, highest}) {
        Weights w(128, 3, {bits, 128, true});
        w.codes.assign(w.codes.size(), code == 0 ? 0 : 0xFF);
        w.scales.assign(3, 1);
        w.zeros.assign(3, zero);
        w.bias.assign(3, 0);
        std::vector<float> a(128, 127);
        a.resize(256, -127);
        const float sum = 128 * 127 * (code - zero);
        for_each_integer_kernel([&] {
          ASSERT_EQ(w.times(a), (std::vector<float>{sum, sum, sum, -sum, -sum, -sum}));
        });
      }
    }
  }
}

TEST(RoundedGemm, ARowDoesNotDependOnItsNeighboursOrTheThreads) {
  for (const Format format : {Format{}, Format{4, 64, true}, Format{8, 16, true}}) {
    Weights w(200, 70, format);
    const std::vector<float> a = random_floats(100 * w.depth);
    for_each_integer_kernel([&] {
      const std::vector<float> all = w.times(a, 3);
      for (int64_t rows = 1; rows <= 9; ++rows) {
        const std::vector<float> some = w.times({&a[rows * w.depth], &a[2 * rows * w.depth]}, 1);
        ASSERT_TRUE(std::equal(some.begin(), some.end(), &all[rows * w.columns])) << rows;
      }
    });
  }
}

TEST(RoundedGemm, RowsThatCannotBeRoundedKeepTheirMeaning) {
  for (const Format format : {Format{}, Format{8, 16, true}}) {
    for (const float extreme : {INFINITY, -INFINITY, NAN, 1e35F, 1e-38F}) {
      Weights w(40, 35, format);
      w.bias.assign(35, 0);
      Rows a(3, w);
      for (int64_t k = 40; k < 80; ++k) a.rounded[k] = a.given[k] = k == 77 ? extreme : 0;
      for_each_integer_kernel([&] {
        const std::vector<float> actual = w.times(a.given);
        for (int64_t i = 0; i < 3 * 35; ++i) {
          const auto [sum, magnitude] = w.column_times(&a.rounded[i / 35 * 40], i % 35);
          if (std::isfinite(sum)) {
            ASSERT_NEAR(actual[i], sum, (i / 35 == 1 ? std::abs(sum) : magnitude) * 1e-6 + 1e-44);
          } else {
            ASSERT_TRUE(std::isnan(sum) ? std::isnan(actual[i]) : actual[i] == sum) << actual[i];
          }
        }
      });
    }
  }
}

TEST(RoundedGemm, SiblingsGatesAndResidualsAreThoseOfTheirParts) {
  Weights up(70, 45, {}, 1);
  Weights gate(70, 45, {8, 64, true}, 3);
  Weights other(70, 9, {}, 5);
  const std::vector<float> a = random_floats(11 * 70);
  const std::vector<float> residual = random_floats(11 * 45, 2);
  for_each_integer_kernel([&] {
    const CodeLayer layers[] = {up.pack(), gate.pack({Activation::Kind::kRelu}), other.pack()};
    std::vector<float> first(11 * 45);
    std::vector<float> second(11 * 9);
    const RoundedProduct products[] = {{&layers[0], &layers[1], residual.data(), first.data()},
                                       {.layer = &layers[2], .out = second.data()}};
    rounded_gemm(a.data(), 70, 11, products, Threads(2));
    ASSERT_EQ(second, other.times(a));
    const std::vector<float> ups = up.times(a);
    const std::vector<float> gates = gate.times(a);
    for (size_t i = 0; i < first.size(); ++i) {
      const double product = double{ups[i]} * std::max(gates[i], 0.0F);
      ASSERT_NEAR(first[i], product + residual[i], (std::abs(product) + 1) * 1e-6);
    }
  });
}

TEST(RoundedGemm, VeryDeepRowsAreRoundedAFewAtATime) {
  Weights w(1 << 18, 1, {});
  std::vector<float> a(20 * w.depth);
  for (int64_t i = 0; i < 20; ++i) a[i * w.depth + i * 999] = 127;
  const std::vector<float> actual = w.times(a);
  for (int64_t i = 0; i < 20; ++i) {
    const int64_t k = i * 999;
    const double code = (w.codes[k / 2] >> (k % 2 * 4)) % 16;
    EXPECT_NEAR(actual[i], 127 * (code - 8) * w.scales[k / 32] + w.bias[0], 1e-3);
  }
}

TEST(CodeMatrix, SuitsOnlyWhatIntegerSumsCanServe) {
  const auto suits = [](int bits, float scale, float zero) {
    Weights w(32, 2, {bits, 32, true});
    w.scales[1] = scale;
    w.zeros[1] = zero;
    return CodeMatrix::suits(w.matrix());
  };
  EXPECT_TRUE(suits(4, -3, 15) && suits(8, 0, 255));
  EXPECT_FALSE(suits(2, 1, 1));
  for (const float scale : {INFINITY, NAN, 1e30F}) EXPECT_FALSE(suits(4, scale, 1));
  for (const float zero : {-1.0F, 7.5F, 16.0F, NAN}) EXPECT_FALSE(suits(4, 1, zero));
}

}  // namespace
}  // namespace tensorgraft
