#include "kernels/attention/score_math.h"

#include "kernels/simd/simd.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/attention/score_math.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include "kernels/simd/vector-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tensorgraft::HWY_NAMESPACE {
namespace {

constexpr int64_t kWidth = kPanelVectors * kLanes;
constexpr int64_t kLineFloats = 16;

#define TENSORGRAFT_EACH_VECTOR _Pragma("GCC unroll 4") for (int j = 0; j < kUsed; ++j)

/// e^x for x up to 0. It falls to zero at 2^-103, so that no weight, and hardly a product of one, is
/// subnormal: those take some CPUs a hundred times as long. The polynomial is that of `exp2_bounded`, times
/// 2^24.
HWY_INLINE Vector weight_of(Vector x) {
  constexpr float kLift = 1 << 24;
  const Vector shift = splat(kRoundingShift - 24);
  x = at_least(x, splat(-103 / kLog2E));
  const Vector shifted = hn::MulAdd(x, splat(kLog2E), shift);
  const Vector rest = hn::MulAdd(x, splat(kLog2E), hn::Sub(shift, shifted));
  return hn::Mul(polynomial(rest, kLift, kLift * 0.693146978F, kLift * 0.24022242F, kLift * 0.0555073377F,
                            kLift * 0.00967152039F, kLift * 0.00132647461F),
                 power_of_two(shifted));
}

/// A NaN may be missed by the peaks; it still reaches the sums.
template <int kUsed>
HWY_INLINE void find_peaks(const ScoreBlock& b, Vector (&peaks)[kUsed]) {
  Vector others[kUsed];
  TENSORGRAFT_EACH_VECTOR others[j] = peaks[j];
  // The two halves may share a row.
  const float* low = b.scores;
  const float* high = b.scores + b.keys / 2 * kWidth;
  for (int64_t left = (b.keys + 1) / 2; left > 0; --left, low += kWidth, high += kWidth) {
    TENSORGRAFT_EACH_VECTOR peaks[j] = hn::Max(peaks[j], load(low + j * kLanes));
    TENSORGRAFT_EACH_VECTOR others[j] = hn::Max(others[j], load(high + j * kLanes));
  }
  TENSORGRAFT_EACH_VECTOR peaks[j] = hn::Max(peaks[j], others[j]);
}

template <int kUsed>
HWY_INLINE void adjust_and_find_peaks(const ScoreBlock b, Vector (&peaks)[kUsed]) {
  const hn::RebindToUnsigned<Floats> words;
  const Vector hidden = splat(-INFINITY);
  const bool has_factor = b.factor != 1;
  int64_t grid_row = b.first_key / b.grid_width;
  int64_t grid_column = b.first_key % b.grid_width;
  float* row = b.scores;
  for (int64_t key = 0; key < b.keys; ++key, row += kWidth) {
    Vector x[kUsed];
    TENSORGRAFT_EACH_VECTOR x[j] = load(row + j * kLanes);
    if (has_factor) {
      TENSORGRAFT_EACH_VECTOR x[j] = hn::Mul(x[j], splat(b.factor));
    }
    const auto is_dropped = [&](int j) HWY_ATTR {
      const auto flags = hn::And(hn::BitCast(words, load(b.keep + key / 4 * kWidth + j * kLanes)),
                                 hn::Set(words, 0xFFU << (key % 4 * 8)));
      return hn::RebindMask(Floats(), hn::Eq(flags, hn::Zero(words)));
    };
    if (b.keep != nullptr && b.keep_mode == KeepMode::kZeroesProduct) {
      TENSORGRAFT_EACH_VECTOR x[j] = hn::IfThenZeroElse(is_dropped(j), x[j]);
    }
    if (b.key_mask != nullptr) {
      TENSORGRAFT_EACH_VECTOR x[j] = hn::Add(x[j], splat(b.key_mask[key]));
    }
    if (b.mask != nullptr) {
      TENSORGRAFT_EACH_VECTOR x[j] = hn::Add(x[j], load(b.mask + key * b.mask_step + j * kLanes));
    }
    if (b.fine != nullptr) {
      TENSORGRAFT_EACH_VECTOR x[j] = hn::Add(x[j], hn::Add(load(b.coarse + grid_row * kWidth + j * kLanes),
                                                           load(b.fine + grid_column * kWidth + j * kLanes)));
      if (++grid_column == b.grid_width) {
        grid_column = 0;
        ++grid_row;
      }
    }
    if (b.keep != nullptr && b.keep_mode == KeepMode::kHides) {
      TENSORGRAFT_EACH_VECTOR x[j] = hn::IfThenElse(is_dropped(j), hidden, x[j]);
    } else if (b.keep != nullptr && b.keep_mode == KeepMode::kAddsMinusInfinity) {
      TENSORGRAFT_EACH_VECTOR x[j] = hn::Add(x[j], hn::IfThenElseZero(is_dropped(j), hidden));
    }
    if (b.limits != nullptr) {
      const Vector position = splat(static_cast<float>(key));
      TENSORGRAFT_EACH_VECTOR {
        const auto is_seen = hn::And(hn::Ge(position, load(b.limits + j * kLanes)),
                                     hn::Lt(position, load(b.limits + kWidth + j * kLanes)));
        x[j] = hn::IfThenElse(is_seen, x[j], hidden);
      }
    }
    TENSORGRAFT_EACH_VECTOR store(x[j], row + j * kLanes);
    TENSORGRAFT_EACH_VECTOR peaks[j] = hn::Max(peaks[j], x[j]);
  }
}

template <int kUsed = kPanelVectors>
void continue_columns(const ScoreBlock& b, const RunningColumns& state, bool is_first, Upcoming upcoming) {
  if constexpr (kUsed > 1) {
    if (b.queries <= (kUsed - 1) * kLanes) return continue_columns<kUsed - 1>(b, state, is_first, upcoming);
  }
  // A peak is kept finite, so that a block of nothing but -inf adds zeros and not NaNs.
  Vector peaks[kUsed];
  TENSORGRAFT_EACH_VECTOR peaks[j] =
      is_first ? splat(hwy::LowestValue<float>()) : load(state.peaks + j * kLanes);
  const bool is_plain = b.factor == 1 && b.key_mask == nullptr && b.mask == nullptr && b.fine == nullptr &&
                        b.keep == nullptr && b.limits == nullptr;
  is_plain ? find_peaks(b, peaks) : adjust_and_find_peaks(b, peaks);

  TENSORGRAFT_EACH_VECTOR {
    const Vector previous = is_first ? peaks[j] : load(state.peaks + j * kLanes);
    store(peaks[j], state.peaks + j * kLanes);
    if (is_first) store(splat(0), state.sums + j * kLanes);
    if (is_first || hn::AllTrue(Floats(), hn::Eq(previous, peaks[j]))) continue;
    const Vector shrink = weight_of(hn::Sub(previous, peaks[j]));
    store(hn::Mul(load(state.sums + j * kLanes), shrink), state.sums + j * kLanes);
    float* values = state.values + j * kLanes;
    for (int64_t left = state.rows; left > 0; --left, values += kWidth)
      store(hn::Mul(load(values), shrink), values);
  }

  Vector sums[kUsed];
  TENSORGRAFT_EACH_VECTOR sums[j] = splat(0);
  float* row = b.scores;
  for (int64_t left = b.keys; left > 0; --left, row += kWidth) {
    if (upcoming.rows-- > 0) {
      for (int64_t i = 0; i < upcoming.floats; i += kLineFloats) __builtin_prefetch(upcoming.data + i, 0, 2);
      upcoming.data += upcoming.stride;
    }
    TENSORGRAFT_EACH_VECTOR {
      const Vector weight = weight_of(hn::Sub(load(row + j * kLanes), peaks[j]));
      store(weight, row + j * kLanes);
      sums[j] = hn::Add(sums[j], weight);
    }
  }
  TENSORGRAFT_EACH_VECTOR store(hn::Add(load(state.sums + j * kLanes), sums[j]), state.sums + j * kLanes);
}

#undef TENSORGRAFT_EACH_VECTOR

}  // namespace

int64_t vector_lanes_leaf() { return kLanes; }

void continue_softmax_leaf(const ScoreBlock& block, const RunningColumns& state, bool is_first,
                           const Upcoming& upcoming) {
  continue_columns(block, state, is_first, upcoming);
}

void copy_rows_leaf(const float* from, int64_t stride, int64_t rows, int64_t columns, float* to) {
  for (; rows > 0; --rows, from += stride, to += columns) {
    int64_t i = 0;
    for (; i + kLanes <= columns; i += kLanes) store(load(from + i), to + i);
    if (i < columns) store_first(load_first(from + i, columns - i), to + i, columns - i);
  }
}

void scale_columns_leaf(float* matrix, int64_t rows, int64_t queries, const float* factors) {
  for (int64_t column = 0; column < queries; column += kLanes) {
    const Vector factor = load(factors + column);
    for (int64_t i = column; i < rows * kWidth; i += kWidth)
      store(hn::Mul(load(matrix + i), factor), matrix + i);
  }
}

}  // namespace tensorgraft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensorgraft {

int64_t vector_lanes() { return TENSORGRAFT_DISPATCH(vector_lanes_leaf)(); }

void continue_softmax(const ScoreBlock& block, const RunningColumns& state, bool is_first,
                      const Upcoming& upcoming) {
  TENSORGRAFT_DISPATCH(continue_softmax_leaf)(block, state, is_first, upcoming);
}

void copy_rows(const float* from, int64_t stride, int64_t rows, int64_t columns, float* to) {
  TENSORGRAFT_DISPATCH(copy_rows_leaf)(from, stride, rows, columns, to);
}

void scale_columns(float* matrix, int64_t rows, int64_t queries, const float* factors) {
  TENSORGRAFT_DISPATCH(scale_columns_leaf)(matrix, rows, queries, factors);
}

}  // namespace tensorgraft
#endif
