#include "kernels/vector/feature_math.h"

#include <algorithm>

#include "kernels/simd/simd.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/vector/feature_math.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include "kernels/simd/vector-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tensorgraft::HWY_NAMESPACE {

namespace {

/// Four rows by two vectors are eight sums, enough to hide the latency of two multiply-adds a cycle.
template <int kRows>
HWY_INLINE void distance_tile(const float* x, int64_t features, const float* columns, int64_t count,
                              float* out) {
  Vector sums[kRows][2];
#pragma GCC unroll 4
  for (int row = 0; row < kRows; ++row) sums[row][0] = sums[row][1] = splat(0);
  for (int64_t i = 0; i < features; ++i, columns += count) {
    const Vector first = load(columns);
    const Vector second = load(columns + kLanes);
#pragma GCC unroll 4
    for (int row = 0; row < kRows; ++row) {
      const Vector own = splat(x[row * features + i]);
      const Vector near = hn::Sub(own, first);
      const Vector far = hn::Sub(own, second);
      sums[row][0] = hn::MulAdd(near, near, sums[row][0]);
      sums[row][1] = hn::MulAdd(far, far, sums[row][1]);
    }
  }
#pragma GCC unroll 4
  for (int row = 0; row < kRows; ++row) {
    store(sums[row][0], out + row * count);
    store(sums[row][1], out + row * count + kLanes);
  }
}

}  // namespace

int64_t padded_vector_count_leaf(int64_t count) {
  return (count + 2 * kLanes - 1) / (2 * kLanes) * (2 * kLanes);
}

void squared_distances_leaf(const float* x, int64_t rows, int64_t features, const float* columns,
                            int64_t count, float* out) {
  for (int64_t v = 0; v < count; v += 2 * kLanes) {
    int64_t row = 0;
    for (; row + 4 <= rows; row += 4)
      distance_tile<4>(x + row * features, features, columns + v, count, out + row * count + v);
    for (; row < rows; ++row)
      distance_tile<1>(x + row * features, features, columns + v, count, out + row * count + v);
  }
}

double wide_dot_leaf(const float* a, const float* b, int64_t count) {
  const hn::ScalableTag<double> wide;
  const hn::Rebind<float, decltype(wide)> narrow;
  constexpr int64_t kStep = hn::MaxLanes(wide);
  const auto add = [&](int64_t i, auto sum) HWY_ATTR {
    return hn::MulAdd(hn::PromoteTo(wide, hn::LoadU(narrow, a + i)),
                      hn::PromoteTo(wide, hn::LoadU(narrow, b + i)), sum);
  };
  auto even = hn::Zero(wide);
  auto odd = even;
  int64_t i = 0;
  for (; i + 2 * kStep <= count; i += 2 * kStep) {
    even = add(i, even);
    odd = add(i + kStep, odd);
  }
  if (i + kStep <= count) {
    even = add(i, even);
    i += kStep;
  }
  double sum = hn::GetLane(hn::SumOfLanes(wide, hn::Add(even, odd)));
  for (; i < count; ++i) sum += static_cast<double>(a[i]) * b[i];
  return sum;
}

void best_targets_leaf(const float* scores, int64_t rows, int64_t targets, int32_t* best) {
  for (int64_t row = 0; row < rows; row += kLanes) {
    const int64_t count = std::min(kLanes, rows - row);
    const auto read = [&](int64_t target) HWY_ATTR {
      const float* from = scores + target * rows + row;
      return count == kLanes ? load(from) : load_first(from, count);
    };
    Vector peak = read(0);
    auto chosen = hn::Zero(hn::RebindToSigned<Floats>());
    for (int64_t target = 1; target < targets; ++target) {
      const Vector score = read(target);
      const auto exceeds = hn::Lt(peak, score);
      peak = hn::IfThenElse(exceeds, score, peak);
      chosen = hn::IfThenElse(hn::RebindMask(hn::RebindToSigned<Floats>(), exceeds),
                              hn::Set(hn::RebindToSigned<Floats>(), static_cast<int32_t>(target)), chosen);
    }
    HWY_ALIGN int32_t lanes[kLanes];
    hn::Store(chosen, hn::RebindToSigned<Floats>(), lanes);
    std::copy_n(lanes, count, best + row);
  }
}

void rank_keys_leaf(const int32_t* keys, int64_t count, int32_t* ranks) {
  const hn::RebindToSigned<Floats> d;
  for (int64_t first = 0; first < count; first += kLanes) {
    const auto own = hn::LoadU(d, keys + first);
    const auto places = hn::Iota(d, static_cast<int32_t>(first));
    auto rank = hn::Zero(d);
    for (int32_t i = 0; i < count; ++i) {
      const auto other = hn::Set(d, keys[i]);
      const auto is_ahead =
          hn::Or(hn::Gt(other, own), hn::And(hn::Eq(other, own), hn::Lt(hn::Set(d, i), places)));
      rank = hn::Sub(rank, hn::VecFromMask(d, is_ahead));
    }
    hn::StoreU(rank, d, ranks + first);
  }
}

}  // namespace tensorgraft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensorgraft {

int64_t padded_vector_count(int64_t count) { return TENSORGRAFT_DISPATCH(padded_vector_count_leaf)(count); }

void squared_distances(const float* x, int64_t rows, int64_t features, const float* columns, int64_t count,
                       float* out) {
  TENSORGRAFT_DISPATCH(squared_distances_leaf)(x, rows, features, columns, count, out);
}

double wide_dot(const float* a, const float* b, int64_t count) {
  return TENSORGRAFT_DISPATCH(wide_dot_leaf)(a, b, count);
}

void best_targets(const float* scores, int64_t rows, int64_t targets, int32_t* best) {
  TENSORGRAFT_DISPATCH(best_targets_leaf)(scores, rows, targets, best);
}

void rank_keys(const int32_t* keys, int64_t count, int32_t* ranks) {
  TENSORGRAFT_DISPATCH(rank_keys_leaf)(keys, count, ranks);
}

}  // namespace tensorgraft
#endif
