#include "kernels/vector/folds.h"

#include <algorithm>

#include "kernels/simd/simd.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/vector/folds.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include "kernels/simd/doubles-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tensorgraft::HWY_NAMESPACE {
namespace {

template <Fold::Kind kKind>
constexpr bool kIsExtreme = kKind == Fold::kLargest || kKind == Fold::kSmallest;

/// Calls `body` with the widest vector that `columns` can fill: a whole one, or a single lane.
template <Fold::Kind kKind, class Body>
HWY_INLINE void with_fold_vector(int64_t columns, Body body) {
  using Lane = std::conditional_t<kIsExtreme<kKind>, float, double>;
  const hn::ScalableTag<Lane> whole;
  columns >= static_cast<int64_t>(hn::MaxLanes(whole)) ? body(whole) : body(hn::CappedTag<Lane, 1>());
}

template <Fold::Kind kKind, class D>
HWY_INLINE hn::Vec<D> empty_fold(D d) {
  return hn::Set(d, kKind == Fold::kLargest ? -INFINITY : kKind == Fold::kSmallest ? INFINITY : 0);
}

template <Fold::Kind kKind, class V>
HWY_INLINE V join_folds(V a, V b) {
  if constexpr (kIsExtreme<kKind>) {
    const auto wins = kKind == Fold::kLargest ? hn::Gt(b, a) : hn::Lt(b, a);
    return hn::IfThenElse(hn::Or(wins, hn::Not(hn::Eq(b, b))), b, a);
  } else {
    return hn::Add(a, b);
  }
}

template <Fold::Kind kKind, class V>
HWY_INLINE V add_to_fold(V total, V x) {
  if constexpr (kKind == Fold::kSquares) return hn::MulAdd(x, x, total);
  return join_folds<kKind>(total, x);
}

template <Fold::Kind kKind, class D>
HWY_INLINE hn::TFromD<D> fold_one_row(D d, const float* row, int64_t columns) {
  constexpr int64_t kWidth = hn::MaxLanes(D());
  hn::Vec<D> total = empty_fold<kKind>(d);
  int64_t i = 0;
  if (columns >= 8 * kWidth) {
    hn::Vec<D> chains[4] = {total, total, total, total};
    for (; i + 4 * kWidth <= columns; i += 4 * kWidth) {
#pragma GCC unroll 4
      for (int j = 0; j < 4; ++j)
        chains[j] = add_to_fold<kKind>(chains[j], load_floats_as(d, row + i + j * kWidth));
    }
    total =
        join_folds<kKind>(join_folds<kKind>(chains[0], chains[1]), join_folds<kKind>(chains[2], chains[3]));
  }
  for (; i + kWidth <= columns; i += kWidth) total = add_to_fold<kKind>(total, load_floats_as(d, row + i));
  if constexpr (kWidth == 1) {
    return hn::GetLane(total);
  } else {
    if (i < columns) {
      // The last vector ends with the row, and so repeats some elements.
      const hn::Vec<D> last = load_floats_as(d, row + columns - kWidth);
      const auto repeats = hn::FirstN(d, i + kWidth - columns);
      total = add_to_fold<kKind>(total, kIsExtreme<kKind> ? last : hn::IfThenZeroElse(repeats, last));
    }
    if constexpr (!kIsExtreme<kKind>) return hn::GetLane(hn::SumOfLanes(d, total));
    if (!hn::AllTrue(d, hn::Eq(total, total))) return NAN;
    return hn::GetLane(kKind == Fold::kLargest ? hn::MaxOfLanes(d, total) : hn::MinOfLanes(d, total));
  }
}

template <Fold::Kind kKind>
void fold_rows_as(const Fold& fold, const float* matrix, int64_t rows, int64_t columns, float* out) {
  with_fold_vector<kKind>(columns, [&](auto d) HWY_ATTR {
    for (int64_t row = 0; row < rows; ++row) {
      const double total = fold_one_row<kKind>(d, matrix + row * columns, columns) * fold.scale;
      out[row] = static_cast<float>(fold.takes_root ? std::sqrt(total) : total);
    }
  });
}

/// Folds `kCount` vectors of columns at a time from `column` on, and then fewer. `read` gets a row and a
/// column.
template <Fold::Kind kKind, int kCount = 8, class D, class Read>
HWY_INLINE void fold_down(D d, const Fold& fold, Read read, int64_t rows, int64_t column, int64_t columns,
                          float* out) {
  constexpr int64_t kWidth = hn::MaxLanes(D());
  for (; kCount == 1 ? column < columns : column + kCount * kWidth <= columns; column += kCount * kWidth) {
    // The last vector does some columns again.
    column = std::min(column, columns - kWidth);
    hn::Vec<D> totals[kCount];
#pragma GCC unroll 8
    for (int j = 0; j < kCount; ++j) totals[j] = empty_fold<kKind>(d);
    for (int64_t row = 0; row < rows; ++row) {
#pragma GCC unroll 8
      for (int j = 0; j < kCount; ++j)
        totals[j] = add_to_fold<kKind>(totals[j], read(row, column + j * kWidth));
    }
#pragma GCC unroll 8
    for (int j = 0; j < kCount; ++j) {
      if constexpr (kIsExtreme<kKind>) {
        hn::StoreU(totals[j], d, out + column + j * kWidth);
      } else {
        const hn::Rebind<float, D> floats;
        hn::Vec<D> total = hn::Mul(totals[j], hn::Set(d, fold.scale));
        if (kKind == Fold::kSquares && fold.takes_root) total = hn::Sqrt(total);
        hn::StoreU(rounded_to_floats(d, total), floats, out + column + j * kWidth);
      }
    }
  }
  if constexpr (kCount > 1) fold_down<kKind, kCount / 2>(d, fold, read, rows, column, columns, out);
}

template <Fold::Kind kKind>
void fold_columns_as(const Fold& fold, const float* matrix, int64_t rows, int64_t columns, int64_t stride,
                     float* out) {
  with_fold_vector<kKind>(columns, [&](auto d) HWY_ATTR {
    const auto read = [=](int64_t row, int64_t column)
                          HWY_ATTR { return load_floats_as(d, matrix + row * stride + column); };
    fold_down<kKind>(d, fold, read, rows, 0, columns, out);
  });
}

template <Fold::Kind kKind>
void locate_in_rows_as(const float* matrix, int64_t rows, int64_t columns, int64_t* out) {
  with_fold_vector<kKind>(columns, [&](auto d) HWY_ATTR {
    constexpr int64_t kWidth = hn::MaxLanes(decltype(d)());
    for (int64_t row = 0; row < rows; ++row, matrix += columns) {
      const auto extreme = hn::Set(d, fold_one_row<kKind>(d, matrix, columns));
      int64_t start = 0;
      int64_t lane = -1;
      for (int64_t i = 0; lane < 0 && i < columns; i += kWidth) {
        start = std::min(i, columns - kWidth);
        const auto x = hn::LoadU(d, matrix + start);
        lane = hn::FindFirstTrue(d, hn::Or(hn::Eq(x, extreme), hn::Not(hn::Eq(x, x))));
      }
      out[row] = start + lane;
    }
  });
}

}  // namespace

void fold_rows_leaf(const Fold& fold, const float* matrix, int64_t rows, int64_t columns, float* out) {
  static constexpr decltype(&fold_rows_as<Fold::kSum>) kByKind[] = {
      fold_rows_as<Fold::kSum>, fold_rows_as<Fold::kSquares>, fold_rows_as<Fold::kLargest>,
      fold_rows_as<Fold::kSmallest>};
  kByKind[fold.kind](fold, matrix, rows, columns, out);
}

void fold_columns_leaf(const Fold& fold, const float* matrix, int64_t rows, int64_t columns, int64_t stride,
                       float* out) {
  static constexpr decltype(&fold_columns_as<Fold::kSum>) kByKind[] = {
      fold_columns_as<Fold::kSum>, fold_columns_as<Fold::kSquares>, fold_columns_as<Fold::kLargest>,
      fold_columns_as<Fold::kSmallest>};
  kByKind[fold.kind](fold, matrix, rows, columns, stride, out);
}

void add_picked_rows_leaf(const std::byte* const* picked, const float* weights, int64_t rows, int64_t columns,
                          double scale, float* out) {
  with_fold_vector<Fold::kSum>(columns, [&](auto d) HWY_ATTR {
    const auto read = [=](int64_t row, int64_t column) HWY_ATTR {
      return hn::Mul(load_floats_as(d, reinterpret_cast<const float*>(picked[row]) + column),
                     hn::Set(d, weights != nullptr ? weights[row] : 1));
    };
    fold_down<Fold::kSum>(d, {.scale = scale}, read, rows, 0, columns, out);
  });
}

void locate_in_rows_leaf(bool largest, const float* matrix, int64_t rows, int64_t columns, int64_t* out) {
  (largest ? locate_in_rows_as<Fold::kLargest> : locate_in_rows_as<Fold::kSmallest>)(matrix, rows, columns,
                                                                                     out);
}

void locate_in_columns_leaf(bool largest, const float* matrix, int64_t rows, int64_t columns, int64_t stride,
                            int64_t* out) {
  const Vector sign = splat(largest ? 1 : -1);
  for (int64_t column = 0; column < columns; column += kLanes) {
    const int64_t count = std::min(kLanes, columns - column);
    Vector best = splat(-INFINITY);
    Vector position = splat(0);
    for (int64_t row = 0; row < rows; ++row) {
      const float* from = matrix + row * stride + column;
      const Vector x = hn::Mul(count == kLanes ? load(from) : load_first(from, count), sign);
      const auto wins = hn::AndNot(hn::Le(x, best), hn::Eq(best, best));
      best = hn::IfThenElse(wins, x, best);
      position = hn::IfThenElse(wins, splat(static_cast<float>(row)), position);
    }
    HWY_ALIGN float lanes[kLanes];
    store(position, lanes);
    for (int64_t i = 0; i < count; ++i) out[column + i] = static_cast<int64_t>(lanes[i]);
  }
}

}  // namespace tensorgraft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensorgraft {

void fold_rows(const Fold& fold, const float* matrix, int64_t rows, int64_t columns, float* out) {
  TENSORGRAFT_DISPATCH(fold_rows_leaf)(fold, matrix, rows, columns, out);
}

void fold_columns(const Fold& fold, const float* matrix, int64_t rows, int64_t columns, int64_t stride,
                  float* out) {
  TENSORGRAFT_DISPATCH(fold_columns_leaf)(fold, matrix, rows, columns, stride, out);
}

void add_picked_rows(const std::byte* const* picked, const float* weights, int64_t rows, int64_t columns,
                     double scale, float* out) {
  TENSORGRAFT_DISPATCH(add_picked_rows_leaf)(picked, weights, rows, columns, scale, out);
}

void locate_in_rows(bool largest, const float* matrix, int64_t rows, int64_t columns, int64_t* out) {
  TENSORGRAFT_DISPATCH(locate_in_rows_leaf)(largest, matrix, rows, columns, out);
}

void locate_in_columns(bool largest, const float* matrix, int64_t rows, int64_t columns, int64_t stride,
                       int64_t* out) {
  TENSORGRAFT_DISPATCH(locate_in_columns_leaf)(largest, matrix, rows, columns, stride, out);
}

}  // namespace tensorgraft
#endif
