#include "kernels/gemm/gemm.h"

#include <algorithm>
#include <cmath>

#include "kernels/attention/attention.h"
#include "kernels/each_target.h"
#include "kernels/gemm/gemm_panel.h"

namespace tensorgraft {
namespace {

enum class Form { kPacked, kPackedTransposed, kUsedOnce, kGathered };

void check_product(Form form, int64_t rows, int64_t depth, int64_t columns) {
  constexpr float kUntouched = 77;
  const int64_t stride = columns + 3;
  const std::vector<float> a = random_floats(rows * depth, 1);
  const std::vector<float> b = random_floats(depth * columns, 2);
  const std::vector<float> bias = random_floats(columns, 3);
  const std::vector<float> residual = random_floats(rows * columns, 4);
  std::vector<float> c(rows * stride, kUntouched);
  const bool transposed = form == Form::kPackedTransposed;
  const MatrixView view = {b.data(), depth, columns, transposed ? 1 : columns, transposed ? depth : 1};
  const Epilogue epilogue = {
      0.5F, bias.data(), residual.data(), columns, {Activation::Kind::kLeakyRelu, 0.25F}};
  const Threads threads(3);
  if (form == Form::kUsedOnce) {
    gemm(a.data(), depth, rows, view, c.data(), stride, epilogue, threads);
  } else if (form == Form::kGathered) {
    const int64_t taps = depth % 3 == 0 ? 3 : 1;
    const auto locate = [&](int64_t first, int64_t count, const float** table) {
      for (int64_t i = 0; i < taps * count; ++i)
        table[i] = a.data() + (first + i % count) * depth + i / count * depth / taps;
    };
    gemm({rows, taps, locate}, PackedMatrix(view), c.data(), stride, epilogue, threads);
  } else {
    gemm(a.data(), depth, rows, PackedMatrix(view), c.data(), stride, epilogue, threads);
  }
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t j = 0; j < columns; ++j) {
      double sum = 0;
      for (int64_t k = 0; k < depth; ++k)
        sum += double{a[i * depth + k]} * b[k * view.row_stride + j * view.column_stride];
      sum = sum / 2 + bias[j] + residual[i * columns + j];
      ASSERT_NEAR(c[i * stride + j], std::max(sum, sum / 4), 1e-7 * static_cast<double>(depth + 4))
          << rows << "x" << depth << "x" << columns << " at " << i << "," << j;
    }
    ASSERT_EQ(c[i * stride + columns], kUntouched);
  }
}

TEST(Gemm, AgreesWithDoubleAroundEveryTileEdge) {
  for_each_target([] {
    const int64_t width = panel_width();
    for (const Form form : {Form::kPacked, Form::kPackedTransposed, Form::kUsedOnce, Form::kGathered}) {
      for (const int64_t rows : {1, 2, 3, 4, 5, 6, 7, 8, 9, 13}) {
        for (const int64_t columns :
             {int64_t{1}, width / 2, width / 2 + 1, width - 1, width, 2 * width + 1}) {
          for (const int64_t depth : {0, 1, 6, 21}) check_product(form, rows, depth, columns);
        }
      }
      check_product(form, 7, 18000, width + 1);
      check_product(form, 400, 33, 40);
      check_product(form, 1, 300, 11 * width + 3);
      check_product(form, 1, 5, 11 * width);
    }
  });
}

TEST(Gemm, StreamsAnyNumberOfRowsAndPanels) {
  for_each_target([] {
    for (int64_t rows = 1; rows <= kTileRows; ++rows) {
      for (const int64_t depth : {0, 16, 37}) {
        constexpr int64_t kPanels = 11;
        const int64_t columns = kPanels * panel_width();
        const std::vector<float> a = random_floats(rows * depth, 1);
        const std::vector<float> b = random_floats(depth * columns, 2);
        const PackedMatrix packed({b.data(), depth, columns, columns, 1});
        std::vector<float> c(rows * columns, NAN);
        multiply_streamed({a.data(), depth, rows, depth, packed.panel(0), kPanels, c.data(), columns});
        for (int64_t i = 0; i < rows * columns; ++i) {
          double sum = 0;
          for (int64_t k = 0; k < depth; ++k)
            sum += double{a[i / columns * depth + k]} * b[k * columns + i % columns];
          ASSERT_NEAR(c[i], sum, 1e-7 * static_cast<double>(depth));
        }
      }
    }
  });
}

TEST(Gemm, SkipsTheWeightsOfZeros) {
  for_each_target([] {
    for (const int64_t panels : {1, 2, 3, 4, 11}) {
      for (const int64_t depth : {0, 1, 1024, 1025, 2100}) {
        const int64_t columns = panels * panel_width();
        std::vector<float> a = random_floats(depth, 1);
        std::vector<float> b = random_floats(depth * columns, 2);
        std::vector<double> expected(columns);
        for (int64_t k = 0; k < depth; ++k) {
          if (std::abs(a[k]) < 0.5F) a[k] = 0;
          for (int64_t j = 0; j < columns; ++j) expected[j] += double{a[k]} * b[k * columns + j];
          // A row that is read after all spoils the sums.
          if (a[k] == 0) std::fill_n(&b[k * columns], columns, NAN);
        }
        const PackedMatrix packed({b.data(), depth, columns, columns, 1});
        std::vector<float> c(columns, NAN);
        multiply_streamed({a.data(), depth, 1, depth, packed.panel(0), panels, c.data(), columns, true});
        for (int64_t j = 0; j < columns; ++j)
          ASSERT_NEAR(c[j], expected[j], 1e-7 * static_cast<double>(depth));
      }
    }
  });
}

TEST(Attention, AgreesWithDouble) {
  for_each_target([] {
    for (const int64_t queries : {1, 13}) {
      for (const int64_t keys : {1, 17, 300}) {
        constexpr int64_t kSize = 19;
        const std::vector<float> q = random_floats(queries * kSize, 1);
        const std::vector<float> k = random_floats(keys * kSize, 2);
        const std::vector<float> v = random_floats(keys * kSize, 3);
        std::vector<float> out(queries * kSize);
        const Attention attention = {1, queries, keys, kSize, kSize, 1, {kSize}, {kSize}, {kSize}, {kSize}};
        attention.run(
            [&](int64_t) {
              return Attention::Head{out.data(), q.data(), k.data(), v.data()};
            },
            Threads(2));
        for (int64_t i = 0; i < queries; ++i) {
          std::vector<double> expected(kSize);
          double total = 0;
          for (int64_t key = 0; key < keys; ++key) {
            double score = 0;
            for (int64_t d = 0; d < kSize; ++d) score += double{q[i * kSize + d]} * k[key * kSize + d];
            total += std::exp(score);
            for (int64_t d = 0; d < kSize; ++d) expected[d] += std::exp(score) * v[key * kSize + d];
          }
          for (int64_t d = 0; d < kSize; ++d) ASSERT_NEAR(out[i * kSize + d], expected[d] / total, 2e-6);
        }
      }
    }
  });
}

}  // namespace
}  // namespace tensorgraft
