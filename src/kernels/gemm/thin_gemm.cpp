#include "kernels/gemm/thin_gemm.h"

#include <algorithm>
#include <cstring>

#include "core/arrays/shape.h"
#include "kernels/attention/score_math.h"
#include "kernels/gemm/gemm_panel.h"
#include "kernels/simd/simd.h"
#include "kernels/vector/vector_math.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/gemm/thin_gemm.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include "kernels/simd/vector-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tensorgraft::HWY_NAMESPACE {

#if HWY_TARGET != HWY_SCALAR
namespace {

#define TENSORGRAFT_EACH_ROW _Pragma("GCC unroll 8") for (int i = 0; i < kRows; ++i)
#define TENSORGRAFT_EACH_SUM TENSORGRAFT_EACH_ROW _Pragma("GCC unroll 4") for (int j = 0; j < kVectors; ++j)

template <int kFold>
HWY_INLINE Vector repeated(const float* from) {
  if constexpr (kFold == 4) return hn::LoadDup128(Floats(), from);
  double pair = 0;
  std::memcpy(&pair, from, sizeof(pair));
  return hn::BitCast(Floats(), hn::Set(hn::Repartition<double, Floats>(), pair));
}

/// The sums of neighbouring lanes: those of `low`, and then those of `high`.
HWY_INLINE Vector add_pairs(Vector low, Vector high) {
  return hn::Add(hn::ConcatEven(Floats(), high, low), hn::ConcatOdd(Floats(), high, low));
}

/// The whole sums of the columns whose lanes start at vector `j`.
template <int kFold, int kVectors>
HWY_INLINE Vector unfold(const Vector (&sums)[kVectors], int j) {
  const auto at = [&](int index) HWY_ATTR { return sums[std::min(index, kVectors - 1)]; };
  const Vector low = add_pairs(at(j), at(j + 1));
  return kFold == 2 ? low : add_pairs(low, kVectors > 2 ? add_pairs(at(2), at(3)) : low);
}

/// The sums of `rows` rows from `row` on. A short tile repeats its last row. Inlined, it would lose registers
/// to the epilogue's constants.
template <int kFold, int kVectors, int kRows, int kResults>
HWY_NOINLINE void sum_tile(const ThinProduct& p, int64_t row, int64_t rows,
                           Vector (&results)[kRows][kResults]) {
  Vector sums[kRows][kVectors];
  TENSORGRAFT_EACH_SUM sums[i][j] = splat(0);
  const float* b = p.b;
  constexpr int64_t kLineFloats = 16;
  const bool fetches = p.depth > kLineFloats && p.table_offset == 0;
  for (int64_t tap = 0; tap < p.taps; ++tap) {
    const float* a[kRows];
    if (p.table != nullptr && rows == kRows) {
      TENSORGRAFT_EACH_ROW a[i] = p.table[tap * p.a_stride + row + i];
    } else {
      TENSORGRAFT_EACH_ROW {
        const int64_t at = row + std::min<int64_t>(i, rows - 1);
        a[i] = p.table != nullptr ? p.table[tap * p.a_stride + at] : p.a + at * p.a_stride;
      }
    }
    // Rows mostly lie evenly, so this is about two tiles on. The hardware finds no stream in such short runs.
    const uintptr_t ahead =
        2 * (reinterpret_cast<uintptr_t>(a[kRows - 1]) - reinterpret_cast<uintptr_t>(a[0]));
    for (int64_t k = p.table_offset; fetches && k < p.table_offset + p.depth; k += kLineFloats) {
      TENSORGRAFT_EACH_ROW __builtin_prefetch(reinterpret_cast<const char*>(a[i] + k) + ahead);
    }
    for (int64_t k = p.table_offset; k < p.table_offset + p.depth; k += kFold, b += kVectors * kLanes) {
      TENSORGRAFT_EACH_SUM sums[i][j] =
          hn::MulAdd(repeated<kFold>(a[i] + k), load(b + j * kLanes), sums[i][j]);
    }
  }
  TENSORGRAFT_EACH_SUM if (j % kFold == 0) results[i][j / kFold] = unfold<kFold>(sums[i], j);
}

// The descriptions are taken by value, so that the compiler knows that no store changes them.
template <int kFold, int kVectors>
HWY_NOINLINE void multiply_rows(const ThinProduct p, const Epilogue epilogue) {
  constexpr int kRows = kVectors == kPanelVectors ? 6 : 8;
  constexpr int kResults = (kVectors + kFold - 1) / kFold;
  const Vector low = splat(epilogue.clamps() ? epilogue.low() : -INFINITY);
  const Vector high = splat(epilogue.clamps() ? epilogue.high() : INFINITY);
  const auto read = [&](const float* from, int j) HWY_ATTR {
    const int64_t count = p.columns - j * kLanes;
    return count >= kLanes ? load(from + j * kLanes) : load_first(from + j * kLanes, count);
  };
  Vector bias[kResults];
  for (int j = 0; j < kResults; ++j) bias[j] = epilogue.bias != nullptr ? read(epilogue.bias, j) : splat(0);
  // Where rows lie end to end, what a last vector writes beyond its row is overwritten by those that follow.
  const bool is_dense =
      p.c_stride == p.columns && (epilogue.residual == nullptr || epilogue.residual_stride == p.columns);
  for (int64_t row = 0; row < p.rows; row += kRows) {
    const int64_t rows = std::min<int64_t>(kRows, p.rows - row);
    // The loads and stores at the end would otherwise wait for these lines.
    TENSORGRAFT_EACH_SUM if (j < kResults) {
      __builtin_prefetch(p.c + (row + i) * p.c_stride + j * kLanes);
      if (epilogue.residual != nullptr) __builtin_prefetch(epilogue.at(row + i, j * kLanes).residual);
    }
    Vector results[kRows][kResults];
    sum_tile<kFold, kVectors>(p, row, rows, results);
    const bool is_whole =
        p.columns % kLanes == 0 || (is_dense && (p.rows - row - rows) * p.columns >= kLanes);
    for (int64_t i = 0; i < rows; ++i) {
      const float* residual = epilogue.at(row + i, 0).residual;
      float* to = p.c + (row + i) * p.c_stride;
#pragma GCC unroll 2
      for (int j = 0; j < kResults; ++j) {
        Vector y = hn::Add(results[i][j], bias[j]);
        if (residual != nullptr) y = hn::Add(y, is_whole ? load(residual + j * kLanes) : read(residual, j));
        y = at_most(at_least(y, low), high);
        const int64_t count = p.columns - j * kLanes;
        is_whole || count >= kLanes ? store(y, to + j * kLanes) : store_first(y, to + j * kLanes, count);
      }
    }
  }
}

#undef TENSORGRAFT_EACH_SUM
#undef TENSORGRAFT_EACH_ROW

template <int kFold, int kVectors = kPanelVectors>
void multiply_folded(const ThinProduct& p, const Epilogue& epilogue) {
  if constexpr (kVectors > 1) {
    if (p.columns * kFold <= (kVectors - 1) * kLanes)
      return multiply_folded<kFold, kVectors - 1>(p, epilogue);
  }
  multiply_rows<kFold, kVectors>(p, epilogue);
}

}  // namespace

void thin_product_leaf(const ThinProduct& p, const Epilogue& epilogue) {
  p.fold == 2 ? multiply_folded<2>(p, epilogue) : multiply_folded<4>(p, epilogue);
  if (!epilogue.clamps()) activate_rows(epilogue.activation, p.c, p.rows, p.columns, p.c_stride);
}
#else
// A vector of one lane has no room for a fold, and `fold_for` chooses none.
void thin_product_leaf(const ThinProduct& /*product*/, const Epilogue& /*epilogue*/) {}
#endif

}  // namespace tensorgraft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensorgraft {

int64_t ThinProduct::fold_for(int64_t taps, int64_t depth, int64_t columns) {
  if (vector_lanes() == 1) return 1;
  for (const int64_t fold : {4, 2}) {
    // Adding up the lanes must be a small part of the work.
    constexpr int64_t kLeastSteps = 12;
    if (columns * fold <= panel_width() && depth % fold == 0 && taps * depth >= kLeastSteps * fold)
      return fold;
  }
  return 1;
}

int64_t ThinProduct::padded_columns(int64_t columns, int64_t fold) {
  return round_up(columns, vector_lanes() / fold);
}

void ThinProduct::multiply(const Epilogue& epilogue) const {
  TENSORGRAFT_DISPATCH(thin_product_leaf)(*this, epilogue);
}

}  // namespace tensorgraft
#endif
