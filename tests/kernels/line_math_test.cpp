// The loops along the rows and down the columns of a matrix, on each target.

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

#include "kernels/each_target.h"
#include "kernels/vector/bilinear_samples.h"
#include "kernels/vector/folds.h"
#include "kernels/vector/moments.h"
#include "kernels/vector/softmax_lines.h"

namespace tensorgraft {
namespace {

/// A matrix, read along its rows or down its columns.
struct TestLines {
  std::vector<float> data;
  int64_t rows;
  int64_t columns;
  bool is_down;

  int64_t count() const { return is_down ? columns : rows; }
  int64_t length() const { return is_down ? rows : columns; }
  int64_t at(int64_t line, int64_t i) const { return is_down ? i * columns + line : line * columns + i; }
  std::vector<double> line(int64_t number) const {
    std::vector<double> elements;
    for (int64_t i = 0; i < length(); ++i) elements.push_back(data[at(number, i)]);
    return elements;
  }
};

template <class Check>
void for_each_test_matrix(Check check) {
  for_each_target([&] {
    for (const int64_t rows : {1, 9, 70}) {
      for (const int64_t columns : {1, 3, 4, 7, 8, 9, 15, 16, 17, 63, 64, 65, 127, 128, 129, 251}) {
        SCOPED_TRACE(testing::Message() << rows << " by " << columns);
        for (const bool is_down : {false, true})
          check(TestLines{random_floats(rows * columns, 1), rows, columns, is_down});
      }
    }
  });
}

double sum_of_powers(const std::vector<double>& line, int power) {
  double total = 0;
  for (const double x : line) total += power == 1 ? x : x * x;
  return total;
}

std::vector<float> folded(const Fold& fold, const TestLines& x) {
  std::vector<float> out(x.count());
  x.is_down ? fold_columns(fold, x.data.data(), x.rows, x.columns, x.columns, out.data())
            : fold_rows(fold, x.data.data(), x.rows, x.columns, out.data());
  return out;
}

std::vector<int64_t> located(bool largest, const TestLines& x) {
  std::vector<int64_t> out(x.count());
  x.is_down ? locate_in_columns(largest, x.data.data(), x.rows, x.columns, x.columns, out.data())
            : locate_in_rows(largest, x.data.data(), x.rows, x.columns, out.data());
  return out;
}

TEST(LineMath, FoldsAndLocates) {
  for_each_test_matrix([](const TestLines& x) {
    const std::vector<float> halves = folded({.scale = 0.5}, x);
    const std::vector<float> lengths = folded({.kind = Fold::kSquares, .takes_root = true}, x);
    const std::vector<float> largest = folded({Fold::kLargest}, x);
    const std::vector<float> smallest = folded({Fold::kSmallest}, x);
    const std::vector<int64_t> peaks = located(true, x);
    const std::vector<int64_t> troughs = located(false, x);
    for (int64_t i = 0; i < x.count(); ++i) {
      const std::vector<double> line = x.line(i);
      ASSERT_FLOAT_EQ(halves[i], static_cast<float>(sum_of_powers(line, 1) / 2));
      ASSERT_FLOAT_EQ(lengths[i], static_cast<float>(std::sqrt(sum_of_powers(line, 2))));
      ASSERT_EQ(peaks[i], std::max_element(line.begin(), line.end()) - line.begin());
      ASSERT_EQ(troughs[i], std::min_element(line.begin(), line.end()) - line.begin());
      ASSERT_EQ(largest[i], line[peaks[i]]);
      ASSERT_EQ(smallest[i], line[troughs[i]]);
    }
  });
}

TEST(LineMath, KeepsNanAndOverflow) {
  for_each_test_matrix([](TestLines x) {
    x.data[0] = 1e30F;
    ASSERT_EQ(folded({Fold::kSquares}, x)[0], INFINITY);
    x.data[x.at(0, x.length() / 2)] = NAN;
    for (const Fold::Kind kind : {Fold::kSum, Fold::kSquares, Fold::kLargest, Fold::kSmallest})
      ASSERT_TRUE(std::isnan(folded({kind}, x)[0]));
    for (const bool largest : {false, true}) ASSERT_EQ(located(largest, x)[0], x.length() / 2);
  });
}

TEST(LineMath, AddsUnalignedRows) {
  for_each_test_matrix([](const TestLines& x) {
    if (!x.is_down) return;
    std::vector<std::byte> table(x.data.size() * sizeof(float) + 1);
    std::memcpy(&table[1], x.data.data(), table.size() - 1);
    std::vector<const std::byte*> rows;
    for (int64_t i = 0; i < x.rows; ++i) rows.push_back(&table[1 + i * x.columns * sizeof(float)]);
    const std::vector<float> weights = random_floats(x.rows, 2);
    std::vector<float> out(x.columns);
    add_picked_rows(rows.data(), weights.data(), x.rows, x.columns, 3, out.data());
    for (int64_t column = 0; column < x.columns; ++column) {
      double total = 0;
      for (int64_t i = 0; i < x.rows; ++i) total += double{weights[i]} * x.data[x.at(column, i)];
      ASSERT_FLOAT_EQ(out[column], static_cast<float>(3 * total));
    }
  });
}

TEST(LineMath, SoftmaxInPlace) {
  for_each_test_matrix([](const TestLines& x) {
    for (const bool takes_log : {false, true}) {
      std::vector<float> y = x.data;
      x.is_down ? softmax_down_columns(takes_log, y.data(), y.data(), x.rows, x.columns, x.columns)
                : softmax_along_rows(takes_log, y.data(), y.data(), x.rows, x.columns);
      for (int64_t number = 0; number < x.count(); ++number) {
        const std::vector<double> line = x.line(number);
        double total = 0;
        for (const double element : line) total += std::exp(element);
        for (int64_t i = 0; i < x.length(); ++i) {
          const float result = y[x.at(number, i)];
          ASSERT_NEAR(takes_log ? result : std::log(result), line[i] - std::log(total), 2e-6);
        }
      }
    }
  });
}

TEST(LineMath, MomentsAndRescaling) {
  for_each_test_matrix([](const TestLines& x) {
    const std::vector<float> terms = random_floats(x.count(), 2);
    const std::vector<double> pivots(terms.begin(), terms.end());
    std::vector<double> distances(x.count(), 1);
    std::vector<double> squares(x.count(), 2);
    const MomentSums sums = {pivots.data(), distances.data(), squares.data()};
    std::vector<float> y(x.data.size());
    if (x.is_down) {
      add_moments_of_columns(x.data.data(), x.rows, x.columns, sums);
      rescale_columns(x.data.data(), y.data(), x.rows, x.columns, terms.data(), terms.data(), terms.data());
    }
    for (int64_t i = 0; i < x.count(); ++i) {
      if (!x.is_down) {
        add_moments_of_row(&x.data[x.at(i, 0)], x.columns, sums.from(i));
        rescale_row(&x.data[x.at(i, 0)], &y[x.at(i, 0)], x.columns, terms[i], terms[i], terms[i]);
      }
      std::vector<double> line = x.line(i);
      for (double& element : line) element -= pivots[i];
      ASSERT_NEAR(distances[i], 1 + sum_of_powers(line, 1), 1e-10);
      ASSERT_NEAR(squares[i], 2 + sum_of_powers(line, 2), 1e-10);
      for (int64_t j = 0; j < x.length(); ++j) ASSERT_NEAR(y[x.at(i, j)], (line[j] + 1) * terms[i], 1e-6);
    }
  });
}

TEST(LineMath, SamplesBetweenAndBeyondPixels) {
  for_each_target([] {
    for (const int64_t channels : {1, 7, 8, 16, 17, 40}) {
      const std::vector<float> x = random_floats(4 * channels, 1);
      // The middle of the image, half a pixel beyond its last corner, and far away.
      const float grid[] = {0, 0, 1, 1, 5, 0};
      std::vector<float> y(3 * channels);
      sample_bilinearly({x.data(), {2, 2 * channels}, {2, channels}, {channels, 1}, false, false}, grid, 3,
                        y.data(), channels, 1);
      for (int64_t c = 0; c < channels; ++c) {
        ASSERT_NEAR(y[c], (x[c] + x[channels + c] + x[2 * channels + c] + x[3 * channels + c]) / 4, 1e-6);
        ASSERT_EQ(y[channels + c], x[3 * channels + c] / 4);
        ASSERT_EQ(y[2 * channels + c], 0);
      }
    }
  });
}

}  // namespace
}  // namespace tensorgraft
