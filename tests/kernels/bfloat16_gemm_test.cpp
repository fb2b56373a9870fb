#include "kernels/bfloat16_gemm.h"

#include <gtest/gtest.h>

#include <bit>
#include <cmath>

#include "kernels/dot_tiles.h"
#include "kernels/each_target.h"

namespace tensorgraft {
namespace {

float widened(uint16_t half) { return std::bit_cast<float>(uint32_t{half} << 16); }

/// To eight significant bits, with ties to even.
double rounded(float x) {
  int exponent = 0;
  const double fraction = std::frexp(x, &exponent);
  return std::ldexp(std::nearbyint(fraction * 256), exponent - 8);
}

TEST(BFloat16, NarrowingRoundsToEvenAndKeepsNan) {
  for_each_target([] {
    std::vector<float> values = random_floats(37);
    values.insert(values.end(), {257, 259, -257, 0, INFINITY, -INFINITY, std::bit_cast<float>(0x7F800001),
                                 std::bit_cast<float>(0xFFFFFFFF)});
    std::vector<uint16_t> halves(values.size() + 1, 7);
    narrow_to_bfloat16(values.data(), halves.data(), std::ssize(values));
    for (size_t i = 0; i < values.size(); ++i) {
      ASSERT_TRUE(std::isnan(values[i]) ? std::isnan(widened(halves[i]))
                                        : widened(halves[i]) == rounded(values[i]))
          << values[i];
    }
    ASSERT_EQ(halves.back(), 7);
  });
}

void check_product(int64_t rows, int64_t columns, int64_t piece, int64_t pieces, bool transposed) {
  SCOPED_TRACE(to_string(Ints{rows, columns, piece, pieces, transposed}));
  const int64_t depth = piece * pieces;
  // The pieces of a row overlap those of the next rows, as a convolution's do.
  RowGrid grid = {{rows}, {2 * piece}, {}};
  for (int64_t t = 0; t < pieces; ++t) grid.offsets.push_back(4 * t * piece);
  const auto a = random_floats((rows + 2 * pieces - 2) * piece, 1);
  const auto b = random_floats(depth * columns, 2);
  const auto addends = random_floats(rows * columns, 3);
  std::vector<uint16_t> narrow(a.size());
  narrow_to_bfloat16(a.data(), narrow.data(), std::ssize(a));
  const MatrixView view = {b.data(), depth, columns, transposed ? 1 : columns, transposed ? depth : 1};
  std::vector<std::byte> memory(PackedBFloat16Matrix::bytes_needed(view));
  // The extra column must stay as it is.
  std::vector<float> c(rows * (columns + 1), 7);
  bfloat16_gemm(narrow.data(), grid, PackedBFloat16Matrix(view, memory.data()),
                {.out = c.data(),
                 .stride = columns + 1,
                 .scale = 0.5,
                 .bias = addends.data(),
                 .residual = addends.data(),
                 .residual_stride = columns},
                Threads(2));
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t j = 0; j < columns; ++j) {
      double sum = double{addends[j]} + addends[i * columns + j];
      double magnitude = 2;
      for (int64_t k = 0; k < depth; ++k) {
        const double term = rounded(a[(i + k / piece) * piece + k]) *
                            rounded(b[k * view.row_stride + j * view.column_stride]) / 2;
        sum += term;
        magnitude += std::abs(term);
      }
      ASSERT_NEAR(c[i * (columns + 1) + j], sum, magnitude * 1e-6);
    }
    ASSERT_EQ(c[i * (columns + 1) + columns], 7);
  }
}

TEST(BFloat16, ProductsAroundTileEdges) {
  const DotInstructions usual = dot_instructions();
  int kinds = 0;
  for (const DotInstructions instructions : supported_dot_instructions()) {
    set_dot_instructions(instructions);
    if (!has_bfloat16_dots()) continue;
    ++kinds;
    int form = 0;
    for (const int64_t rows : {1, 2, 3, 4, 5, 6, 7, 8, 9, 25}) {
      for (const int64_t columns : {1, 17, 33, 64, 65}) {
        for (const int64_t piece : {2, 6}) {
          ++form;
          check_product(rows, columns, piece, 1 + form % 3, form % 4 < 2);
        }
      }
    }
    check_product(245, 20, 68, 2, false);
    check_product(30, 200, 130, 1, true);
  }
  set_dot_instructions(usual);
  if (kinds == 0) GTEST_SKIP() << "these kernels need AVX-512";
}

}  // namespace
}  // namespace tensorgraft
