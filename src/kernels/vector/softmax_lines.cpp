#include "kernels/vector/softmax_lines.h"

#include <algorithm>

#include "kernels/simd/simd.h"
#include "kernels/vector/row_math.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/vector/softmax_lines.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include "kernels/simd/vector-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tensorgraft::HWY_NAMESPACE {
namespace {

/// Float sums drift over a long line, so pieces of so many terms are added up apart.
constexpr int64_t kSoftmaxPiece = 512;

/// A row's peak, sum and scaling each wait for the one before. So many rows take each of the three together,
/// to hide that latency.
constexpr int64_t kRowsTogether = 8;

/// The powers of that many rows of this length fit in 4 KB.
constexpr int64_t kLongestShortRow = 128;

HWY_INLINE Vector power_below(Vector x, Vector peak) {
  return exp2_bounded(hn::Mul(hn::Sub(x, peak), splat(kLog2E)));
}

/// Moves the peak's own power to `ones`. The rest is summed apart, or the logarithm of a probability near 1
/// would be rounded to zero.
HWY_INLINE Vector without_ones(Vector power, Vector& ones) {
  const auto is_one = hn::Eq(power, splat(1));
  ones = hn::Add(ones, hn::IfThenElseZero(is_one, power));
  return hn::IfThenZeroElse(is_one, power);
}

/// Down one vector of columns. A NaN may be missed for the peak; it still reaches the sum.
template <class Read, class Write>
HWY_INLINE void softmax_of_lanes(bool takes_log, const float* in, float* out, int64_t rows, int64_t stride,
                                 Read read, Write write) {
  Vector peak = splat(-INFINITY);
  for (int64_t row = 0; row < rows; ++row) peak = hn::Max(read(in + row * stride), peak);
  Vector total = splat(0);
  Vector ones = splat(-1);
  for (int64_t row = 0; row < rows;) {
    Vector sum = splat(0);
    for (const int64_t end = std::min(rows, row + kSoftmaxPiece); row < end; ++row) {
      const Vector power = power_below(read(in + row * stride), peak);
      if (!takes_log) write(power, out + row * stride);
      sum = hn::Add(sum, takes_log ? without_ones(power, ones) : power);
    }
    total = hn::Add(total, sum);
  }
  if (takes_log) {
    HWY_ALIGN float lanes[kLanes];
    store(hn::Add(total, ones), lanes);
    for (float& lane : lanes) lane = std::log1p(lane);
    for (int64_t row = 0; row < rows; ++row)
      write(hn::Sub(hn::Sub(read(in + row * stride), peak), load(lanes)), out + row * stride);
    return;
  }
  const Vector factor = hn::Div(splat(1), total);
  for (int64_t row = 0; row < rows; ++row)
    write(hn::Mul(read(out + row * stride), factor), out + row * stride);
}

/// Up to `kRowsTogether` rows of a vector or more. A row's last vector ends with it, and repeats some
/// elements.
template <bool kTakesLog>
void softmax_together(const float* in, float* out, int64_t rows, int64_t columns) {
  const int64_t last = columns - kLanes;
  const int64_t body = (columns - 1) / kLanes * kLanes;
  const auto repeats = hn::FirstN(Floats(), body - last);
  float peaks[kRowsTogether];
  float sums[kRowsTogether];
  HWY_ALIGN float powers[kRowsTogether][kTakesLog ? 1 : kLongestShortRow];
  for (int64_t row = 0; row < rows; ++row) {
    const float* x = in + row * columns;
    Vector peak = load(x + last);
    for (int64_t i = 0; i < body; i += kLanes) peak = hn::Max(load(x + i), peak);
    peaks[row] = max_of(peak);
  }
  for (int64_t row = 0; row < rows; ++row) {
    const auto power = [&](int64_t from, int64_t kept) HWY_ATTR {
      const Vector result = power_below(load(in + row * columns + from), splat(peaks[row]));
      if constexpr (!kTakesLog) store(result, &powers[row][kept]);
      return result;
    };
    Vector ones = splat(0);
    const auto term = [&](Vector x) HWY_ATTR { return kTakesLog ? without_ones(x, ones) : x; };
    Vector total = term(hn::IfThenZeroElse(repeats, power(last, body)));
    for (int64_t i = 0; i < body;) {
      Vector sum = splat(0);
      for (const int64_t end = std::min(body, i + kSoftmaxPiece * kLanes); i < end; i += kLanes)
        sum = hn::Add(sum, term(power(i, i)));
      total = hn::Add(total, sum);
    }
    sums[row] = sum_of(total) + (kTakesLog ? sum_of(ones) - 1 : 0);
  }
  for (int64_t row = 0; row < rows; ++row, in += columns, out += columns) {
    const Vector term = splat(kTakesLog ? std::log1p(sums[row]) : 1 / sums[row]);
    const auto result = [&](int64_t from, int64_t kept) HWY_ATTR {
      if constexpr (kTakesLog) return hn::Sub(hn::Sub(load(in + from), splat(peaks[row])), term);
      return hn::Mul(load(&powers[row][kept]), term);
    };
    const Vector end = result(last, body);
    for (int64_t i = 0; i < body; i += kLanes) store(result(i, i), out + i);
    store(end, out + last);
  }
}

}  // namespace

void softmax_down_leaf(bool takes_log, const float* in, float* out, int64_t rows, int64_t columns,
                       int64_t stride) {
  int64_t column = 0;
  for (; column + kLanes <= columns; column += kLanes) {
    softmax_of_lanes(
        takes_log, in + column, out + column, rows, stride,
        [](const float* from) HWY_ATTR { return load(from); },
        [](Vector x, float* to) HWY_ATTR { store(x, to); });
  }
  if (const int64_t rest = columns - column; rest > 0) {
    softmax_of_lanes(
        takes_log, in + column, out + column, rows, stride,
        [=](const float* from) HWY_ATTR { return load_first(from, rest); },
        [=](Vector x, float* to) HWY_ATTR { store_first(x, to, rest); });
  }
}

void softmax_along_leaf(bool takes_log, const float* in, float* out, int64_t rows, int64_t columns) {
  if (!takes_log && columns > kLongestShortRow) return softmax_rows(in, out, rows, columns);
  if (columns >= kLanes) {
    for (int64_t row = 0; row < rows; row += kRowsTogether) {
      const int64_t count = std::min(kRowsTogether, rows - row);
      (takes_log ? softmax_together<true> : softmax_together<false>)(in + row * columns, out + row * columns,
                                                                     count, columns);
    }
    return;
  }
  // Rows that are shorter than a vector are turned, so that each has a lane.
  constexpr int64_t kTurned = 4 * kLanes;
  HWY_ALIGN float turned[kLanes * kTurned] = {};
  for (int64_t first = 0; first < rows; first += kTurned) {
    const int64_t count = std::min(kTurned, rows - first);
    for (int64_t i = 0; i < columns; ++i) {
      for (int64_t row = 0; row < count; ++row) turned[i * kTurned + row] = in[(first + row) * columns + i];
    }
    softmax_down_leaf(takes_log, turned, turned, columns, (count + kLanes - 1) / kLanes * kLanes, kTurned);
    for (int64_t i = 0; i < columns; ++i) {
      for (int64_t row = 0; row < count; ++row) out[(first + row) * columns + i] = turned[i * kTurned + row];
    }
  }
}

}  // namespace tensorgraft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensorgraft {

void softmax_along_rows(bool takes_log, const float* in, float* out, int64_t rows, int64_t columns) {
  TENSORGRAFT_DISPATCH(softmax_along_leaf)(takes_log, in, out, rows, columns);
}

void softmax_down_columns(bool takes_log, const float* in, float* out, int64_t rows, int64_t columns,
                          int64_t stride) {
  TENSORGRAFT_DISPATCH(softmax_down_leaf)(takes_log, in, out, rows, columns, stride);
}

}  // namespace tensorgraft
#endif
