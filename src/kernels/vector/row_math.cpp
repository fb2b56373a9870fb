#include "kernels/vector/row_math.h"

#include <algorithm>
#include <numeric>

#include "kernels/simd/simd.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/vector/row_math.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include "kernels/simd/sum_four-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tensorgraft::HWY_NAMESPACE {
namespace {

/// Folds a row into one vector, in four independent chains. `fill` must leave a chain as it is.
template <class Fold, class Join>
HWY_INLINE Vector fold_row(const float* row, int64_t columns, float start, float fill, Fold fold, Join join) {
  Vector a = splat(start);
  Vector b = a;
  Vector c = a;
  Vector d = a;
  int64_t i = 0;
  for (; i + 4 * kLanes <= columns; i += 4 * kLanes) {
    a = fold(a, load(row + i));
    b = fold(b, load(row + i + kLanes));
    c = fold(c, load(row + i + 2 * kLanes));
    d = fold(d, load(row + i + 3 * kLanes));
  }
  for (; i + kLanes <= columns; i += kLanes) a = fold(a, load(row + i));
  if (i < columns) b = fold(b, load_first(row + i, columns - i, fill));
  return join(join(a, b), join(c, d));
}

/// Float sums drift over a long row, so pieces of this length are added up in double.
constexpr int64_t kLongestSum = 512 * kLanes;

HWY_INLINE float sum_row(const float* row, int64_t columns) {
  const auto add = [](Vector a, Vector b) HWY_ATTR { return hn::Add(a, b); };
  double total = 0;
  for (int64_t i = 0; i < columns; i += kLongestSum) {
    total += sum_of(fold_row(row + i, std::min(kLongestSum, columns - i), 0, 0, add, add));
  }
  return static_cast<float>(total);
}

/// The means of a row's deviations from a centre, and of their squares.
struct Deviations {
  double mean = 0;
  double square = 0;
};

HWY_INLINE Deviations deviations_of(const float* row, int64_t columns, float center) {
  Deviations totals;
  for (int64_t i = 0; i < columns;) {
    const int64_t end = std::min(columns, i + kLongestSum);
    Vector sums[4] = {splat(0), splat(0), splat(0), splat(0)};
    Vector squares[4] = {splat(0), splat(0), splat(0), splat(0)};
    const auto add = [&](int chain, Vector x) HWY_ATTR {
      x = hn::Sub(x, splat(center));
      sums[chain] = hn::Add(sums[chain], x);
      squares[chain] = hn::MulAdd(x, x, squares[chain]);
    };
    for (; i + 4 * kLanes <= end; i += 4 * kLanes) {
#pragma GCC unroll 4
      for (int chain = 0; chain < 4; ++chain) add(chain, load(row + i + chain * kLanes));
    }
    for (; i < end; i += kLanes)
      add(0, i + kLanes <= end ? load(row + i) : load_first(row + i, end - i, center));
    totals.mean += sum_of(hn::Add(hn::Add(sums[0], sums[1]), hn::Add(sums[2], sums[3])));
    totals.square += sum_of(hn::Add(hn::Add(squares[0], squares[1]), hn::Add(squares[2], squares[3])));
  }
  return {totals.mean / static_cast<double>(columns), totals.square / static_cast<double>(columns)};
}

/// For a row whose squares overflow a float.
HWY_NOINLINE void normalize_wide(const RowNorm& norm, const float* in, float* out, int64_t columns) {
  const auto count = static_cast<double>(columns);
  const double mean = norm.centered ? std::accumulate(in, in + columns, 0.0) / count : 0;
  double squares = 0;
  for (int64_t i = 0; i < columns; ++i) squares += (in[i] - mean) * (in[i] - mean);
  const double factor = 1 / std::sqrt(squares / count + norm.epsilon);
  for (int64_t i = 0; i < columns; ++i)
    out[i] = static_cast<float>((in[i] - mean) * factor * norm.scale[i] +
                                (norm.bias != nullptr ? norm.bias[i] : 0));
}

/// A NaN may be missed here; it still reaches the sum of the exponentials.
HWY_INLINE float peak_of(const float* row, int64_t columns, float floor) {
  const auto larger = [](Vector a, Vector b) HWY_ATTR { return hn::Max(b, a); };
  return max_of(fold_row(row, columns, floor, -INFINITY, larger, larger));
}

HWY_INLINE Vector exp_below(Vector x, Vector peak) {
  return exp2_bounded(hn::Mul(hn::Sub(x, peak), splat(kLog2E)));
}

/// Writes exp(in - peak) and returns the sum.
HWY_INLINE float exponentiate(const float* in, float* out, int64_t columns, float peak) {
  const Vector top = splat(peak);
  double total = 0;
  for (int64_t i = 0; i < columns;) {
    const int64_t end = std::min(columns, i + kLongestSum);
    Vector sum = splat(0);
    for (; i + 2 * kLanes <= end; i += 2 * kLanes) {
      const Vector first = exp_below(load(in + i), top);
      const Vector second = exp_below(load(in + i + kLanes), top);
      store(first, out + i);
      store(second, out + i + kLanes);
      sum = hn::Add(sum, hn::Add(first, second));
    }
    for (; i < end; i += kLanes) {
      const bool whole = i + kLanes <= end;
      const Vector power = exp_below(whole ? load(in + i) : load_first(in + i, end - i, -INFINITY), top);
      whole ? store(power, out + i) : store_first(power, out + i, end - i);
      sum = hn::Add(sum, power);
    }
    total += sum_of(sum);
  }
  return static_cast<float>(total);
}

HWY_INLINE void scale_row(float* row, int64_t columns, Vector factor) {
  int64_t i = 0;
  for (; i + kLanes <= columns; i += kLanes) store(hn::Mul(load(row + i), factor), row + i);
  if (i < columns) store_first(hn::Mul(load_first(row + i, columns - i), factor), row + i, columns - i);
}

/// Four rows that lie `apart` rows from each other, which may be none.
HWY_INLINE void dot_four_rows(const float* x, const float* matrix, int64_t depth, int64_t stride,
                              int64_t apart, float scale, float* out) {
  Vector products[4] = {splat(0), splat(0), splat(0), splat(0)};
  const auto add = [&](auto read) HWY_ATTR {
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i)
      products[i] = hn::MulAdd(read(x), read(matrix + i * apart * stride), products[i]);
  };
  int64_t k = 0;
  for (; k + kLanes <= depth; k += kLanes) add([&](const float* row) HWY_ATTR { return load(row + k); });
  if (k < depth) add([&](const float* row) HWY_ATTR { return load_first(row + k, depth - k); });
  float sums[4];
  sum_four(products, scale, sums);
#pragma GCC unroll 4
  for (int i = 0; i < 4; ++i) out[i * apart] = sums[i];
}

/// Up to `kCount` vectors of columns, over the two halves of the rows at once.
template <int kCount>
void weigh_some_columns(const float* weights, const float* matrix, int64_t rows, int64_t vectors,
                        int64_t stride, float* out) {
  if constexpr (kCount > 1) {
    if (vectors < kCount) return weigh_some_columns<kCount - 1>(weights, matrix, rows, vectors, stride, out);
  }
  Vector first[kCount];
  Vector second[kCount];
  const auto add = [&](Vector(&sums)[kCount], int64_t row) HWY_ATTR {
#pragma GCC unroll 8
    for (int j = 0; j < kCount; ++j)
      sums[j] = hn::MulAdd(splat(weights[row]), load(matrix + row * stride + j * kLanes), sums[j]);
  };
#pragma GCC unroll 8
  for (int j = 0; j < kCount; ++j) first[j] = second[j] = splat(0);
  for (int64_t row = 0; row < rows / 2; ++row) {
    add(first, row);
    add(second, rows / 2 + row);
  }
  if (rows % 2 != 0) add(second, rows - 1);
#pragma GCC unroll 8
  for (int j = 0; j < kCount; ++j) store(hn::Add(first[j], second[j]), out + j * kLanes);
}

}  // namespace

void softmax_leaf(const float* in, float* out, int64_t rows, int64_t columns) {
  for (int64_t row = 0; row < rows; ++row, in += columns, out += columns) {
    scale_row(out, columns, splat(1 / exponentiate(in, out, columns, peak_of(in, columns, -INFINITY))));
  }
}

SoftmaxSum exponentiate_leaf(float* scores, int64_t count) {
  const float peak = peak_of(scores, count, hwy::LowestValue<float>());
  return {peak, exponentiate(scores, scores, count, peak)};
}

void normalize_leaf(const RowNorm& norm, const float* in, float* out, int64_t rows, int64_t columns) {
  // A row's mean, variance and scaling each wait for the one before. Short rows take each of the three
  // together, to hide that latency.
  constexpr int64_t kTogether = 8;
  const int64_t together = columns <= 512 ? kTogether : 1;
  float centers[kTogether];
  Deviations all_deviations[kTogether];
  for (int64_t row = 0, next = together; row < rows; ++row, ++next, in += columns, out += columns) {
    if (next == together) {
      next = 0;
      const int64_t count = std::min(together, rows - row);
      for (int64_t i = 0; i < count; ++i)
        centers[i] = norm.centered ? sum_row(in + i * columns, columns) / static_cast<float>(columns) : 0;
      for (int64_t i = 0; i < count; ++i)
        all_deviations[i] = deviations_of(in + i * columns, columns, centers[i]);
    }
    const float center = centers[next];
    // A float misses a large mean by more than a small variance can bear, so what it misses is taken off too.
    const Deviations deviations = all_deviations[next];
    const double missed = norm.centered ? deviations.mean : 0;
    const auto variance = static_cast<float>(std::max(deviations.square - missed * missed, 0.0));
    if (!std::isfinite(variance)) {
      normalize_wide(norm, in, out, columns);
      continue;
    }
    const Vector rest = splat(static_cast<float>(missed));
    const Vector factor = splat(1 / std::sqrt(variance + norm.epsilon));
    const auto normalized = [&](auto read) HWY_ATTR {
      const Vector unit = hn::Mul(hn::Sub(hn::Sub(read(in), splat(center)), rest), factor);
      return norm.bias != nullptr ? hn::MulAdd(unit, read(norm.scale), read(norm.bias))
                                  : hn::Mul(unit, read(norm.scale));
    };
    int64_t i = 0;
    for (; i + kLanes <= columns; i += kLanes) {
      store(normalized([&](const float* from) HWY_ATTR { return load(from + i); }), out + i);
    }
    if (i == columns) continue;
    store_first(normalized([&](const float* from) HWY_ATTR { return load_first(from + i, columns - i); }),
                out + i, columns - i);
  }
}

bool are_within_leaf(float limit, const float* data, int64_t rows, int64_t columns, int64_t stride) {
  // Without their signs, floats sort as their bits do, with NaN above all.
  const hn::RebindToSigned<Floats> integers;
  const auto bits = [&](Vector x) HWY_ATTR { return hn::BitCast(integers, hn::Abs(x)); };
  auto largest = bits(splat(limit));
  for (; rows > 0; --rows, data += stride) {
    int64_t i = 0;
    for (; i + 2 * kLanes <= columns; i += 2 * kLanes)
      largest = hn::Max(largest, hn::Max(bits(load(data + i)), bits(load(data + i + kLanes))));
    for (; i < columns; i += kLanes)
      largest =
          hn::Max(largest, bits(i + kLanes <= columns ? load(data + i) : load_first(data + i, columns - i)));
  }
  return hn::AllTrue(integers, hn::Eq(largest, bits(splat(limit))));
}

void add_grid_leaf(const GridRow& grid, int64_t first, int64_t count, float* row) {
  const float* coarse = grid.coarse + first / grid.width * grid.coarse_stride;
  for (int64_t start = first % grid.width; count > 0; start = 0, coarse += grid.coarse_stride) {
    const int64_t length = std::min(count, grid.width - start);
    const float* fine = grid.fine + start;
    const float shared = *coarse;
    int64_t i = 0;
    for (; i + kLanes <= length; i += kLanes)
      store(hn::Add(load(row + i), hn::Add(splat(shared), load(fine + i))), row + i);
    for (; i < length; ++i) row[i] += shared + fine[i];
    row += length;
    count -= length;
  }
}

void dot_leaf(const float* x, const float* matrix, int64_t rows, int64_t depth, int64_t stride, float scale,
              float* out) {
  // Four long streams come from memory faster than one.
  const int64_t quarter = rows / 4;
  for (int64_t i = 0; i < quarter; ++i)
    dot_four_rows(x, matrix + i * stride, depth, stride, quarter, scale, out + i);
  for (int64_t i = 4 * quarter; i < rows; ++i)
    dot_four_rows(x, matrix + i * stride, depth, stride, 0, scale, out + i);
}

void weigh_leaf(const float* weights, const float* matrix, int64_t rows, int64_t columns, int64_t stride,
                float* out) {
  // Twice six sums fit in 16 registers.
  constexpr int kMostVectors = 6;
  int64_t j = 0;
  for (int64_t passes = (columns / kLanes + kMostVectors - 1) / kMostVectors; passes > 0; --passes) {
    const int64_t vectors = (columns - j) / kLanes / passes;
    weigh_some_columns<kMostVectors>(weights, matrix + j, rows, vectors, stride, out + j);
    j += vectors * kLanes;
  }
  if (j == columns) return;
  Vector sum = splat(0);
  for (int64_t i = 0; i < rows; ++i) {
    sum = hn::MulAdd(splat(weights[i]), load_first(matrix + i * stride + j, columns - j), sum);
  }
  store_first(sum, out + j, columns - j);
}

}  // namespace tensorgraft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensorgraft {

void softmax_rows(const float* in, float* out, int64_t rows, int64_t columns) {
  TENSORGRAFT_DISPATCH(softmax_leaf)(in, out, rows, columns);
}

void normalize_rows(const RowNorm& norm, const float* in, float* out, int64_t rows, int64_t columns) {
  TENSORGRAFT_DISPATCH(normalize_leaf)(norm, in, out, rows, columns);
}

bool are_within(float limit, const float* data, int64_t rows, int64_t columns, int64_t stride) {
  return TENSORGRAFT_DISPATCH(are_within_leaf)(limit, data, rows, columns, stride);
}

SoftmaxSum exponentiate_row(float* scores, int64_t count) {
  return TENSORGRAFT_DISPATCH(exponentiate_leaf)(scores, count);
}

void add_grid(const GridRow& grid, int64_t first, int64_t count, float* row) {
  TENSORGRAFT_DISPATCH(add_grid_leaf)(grid, first, count, row);
}

void dot_rows(const float* x, const float* matrix, int64_t rows, int64_t depth, int64_t stride, float scale,
              float* out) {
  TENSORGRAFT_DISPATCH(dot_leaf)(x, matrix, rows, depth, stride, scale, out);
}

void weigh_rows(const float* weights, const float* matrix, int64_t rows, int64_t columns, int64_t stride,
                float* out) {
  TENSORGRAFT_DISPATCH(weigh_leaf)(weights, matrix, rows, columns, stride, out);
}

}  // namespace tensorgraft
#endif
