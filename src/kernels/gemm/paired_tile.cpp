#include "kernels/gemm/paired_tile.h"

#include <algorithm>

#include "kernels/gemm/paired_weights.h"
#include "kernels/simd/simd.h"
#include "kernels/vector/vector_math.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/gemm/paired_tile.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include "kernels/gemm/tile_epilogue-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tensorgraft::HWY_NAMESPACE {

#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3

namespace {

constexpr int64_t kPairedWidth = kPanelVectors * kLanes;
constexpr int64_t kChunk = PairedWeights::kDepthStep;
/// A tile is two vectors wide. Five rows of sums, two rows of the panel and two broadcasts fill AVX2's 16
/// registers. Under AVX-512 a wider tile is slower, and a higher one no quicker.
constexpr int kRows = HWY_TARGET == HWY_AVX2 ? 5 : 8;

using TileSums = Vector[kRows][2];

#define TENSORGRAFT_EACH_ROW _Pragma("GCC unroll 8") for (int i = 0; i < kRows; ++i)
#define TENSORGRAFT_EACH_VECTOR _Pragma("GCC unroll 2") for (int j = 0; j < 2; ++j)
#define TENSORGRAFT_EACH_SUM TENSORGRAFT_EACH_ROW TENSORGRAFT_EACH_VECTOR

// The instructions are written out, as compilers reorder them until they run out of registers.
#define TENSORGRAFT_TWO_TERMS(combine)                                                     \
  asm volatile(                                                                            \
      "vbroadcastss %[a0], %[x]\n\tvbroadcastss %[a1], %[y]\n\t"                           \
      "vfmadd231ps %[c0], %[x], %[plain]\n\tvfmadd231ps %[c1], %[y], %[plain]\n\t" combine \
      "\n\tvfmadd231ps %[x], %[y], %[paired]"                                              \
      : [x] "=&v"(x.raw), [y] "=&v"(y.raw), [plain] "+v"(sums[i][1 - kSide].raw),          \
        [paired] "+v"(sums[i][kSide].raw)                                                  \
      : [c0] "v"(b0[1 - kSide].raw), [c1] "v"(b1[1 - kSide].raw), [b0] "v"(b0[kSide].raw), \
        [b1] "v"(b1[kSide].raw), [a0] "m"(a[i * kChunk + kAt]), [a1] "m"(a[i * kChunk + kAt + 1]))

/// Adds terms `kAt` and `kAt + 1`, as a pair to one vector of each row and singly to the other.
template <int64_t kAt>
HWY_INLINE void add_two_terms(const float* a, const float* b, TileSums& sums) {
  constexpr int64_t kSide = kAt / 2 % 2;
  Vector b0[2];
  Vector b1[2];
  TENSORGRAFT_EACH_VECTOR b0[j] = load(b + kAt * kPairedWidth + j * kLanes);
  TENSORGRAFT_EACH_VECTOR b1[j] = load(b + (kAt + 1) * kPairedWidth + j * kLanes);
  TENSORGRAFT_EACH_ROW {
    Vector x;
    Vector y;
    if constexpr (kAt / 4 % 2 == 0) {
      TENSORGRAFT_TWO_TERMS("vaddps %[b1], %[x], %[x]\n\tvaddps %[b0], %[y], %[y]");
    } else {
      TENSORGRAFT_TWO_TERMS("vsubps %[b1], %[x], %[x]\n\tvsubps %[y], %[b0], %[y]");
    }
  }
}

#undef TENSORGRAFT_TWO_TERMS

/// A walk through the next panel that the tiles share out between them.
struct Lookahead {
  const char* next;
  int64_t step;
};

/// A tile fetches so often in every eight terms.
constexpr int kFetches = kPanelVectors / 2;

template <bool kIsPaired>
HWY_NOINLINE void multiply_paired_tile(const PairedProduct& product, const float* a, const PairedRow* rows,
                                       int64_t column, Lookahead& lookahead) {
  const PanelProduct& p = product.panel;
  const Epilogue part = p.epilogue.at(0, column);
  const TileOutput out = {p.c + column, p.c_stride, part.bias, part.residual, part.residual_stride};
  const auto c = [&](int i, int j) { return out.c + rows[i].index * out.stride + j * kLanes; };
  TENSORGRAFT_EACH_SUM if (j * kLanes % kChunk == 0) __builtin_prefetch(c(i, j));
  if (out.residual != nullptr) {
    TENSORGRAFT_EACH_SUM if (j * kLanes % kChunk == 0) {
      __builtin_prefetch(out.residual + rows[i].index * out.residual_stride + j * kLanes);
    }
  }
  // Otherwise the addresses above are kept in registers all through the loop.
  asm volatile("" ::: "memory");
  TileSums sums;
  TENSORGRAFT_EACH_SUM sums[i][j] = splat(0);
  const char* ahead = lookahead.next;
  const int64_t step = lookahead.step;
  // A deep band does not fit the second-level cache.
  const float* upcoming = a + 4 * kRows * kChunk;
  // The jumps through a tile alternate: to the second half of a chunk, and to the next chunk.
  int64_t jump = kChunk / 2;
  for (const float *b = p.b + column, *const end = b + p.depth * kPairedWidth; b != end;
       b += kChunk / 2 * kPairedWidth, a += jump, jump = kRows * kChunk - jump) {
#pragma GCC unroll 2
    for (int i = 0; i < kFetches; ++i, ahead += step, upcoming += kRows * kChunk / 2 / kFetches) {
      __builtin_prefetch(ahead, 0, 2);
      __builtin_prefetch(upcoming);
    }
    if constexpr (kIsPaired) {
      add_two_terms<0>(a, b, sums);
      add_two_terms<2>(a, b, sums);
      add_two_terms<4>(a, b, sums);
      add_two_terms<6>(a, b, sums);
    } else {
#pragma GCC unroll 2
      for (int64_t k = 0; k < kChunk / 2; ++k) {
        TENSORGRAFT_EACH_SUM sums[i][j] =
            hn::MulAdd(splat(a[i * kChunk + k]), load(b + k * kPairedWidth + j * kLanes), sums[i][j]);
      }
    }
  }
  lookahead.next = ahead;

  if (p.accumulate) {
    TENSORGRAFT_EACH_SUM sums[i][j] = hn::Add(sums[i][j], load(c(i, j)));
  }
  if (kIsPaired && product.surplus != nullptr) {
    TENSORGRAFT_EACH_SUM {
      const Vector surplus = hn::Add(load(product.surplus + column + j * kLanes), splat(rows[i].surplus[j]));
      sums[i][j] = hn::Mul(hn::Sub(sums[i][j], surplus), splat(rows[i].factor));
    }
  }
  finish_tile(
      p, out, [rows](int i) { return rows[i].index; }, sums);
}

#undef TENSORGRAFT_EACH_SUM
#undef TENSORGRAFT_EACH_VECTOR
#undef TENSORGRAFT_EACH_ROW

}  // namespace

int64_t paired_tile_rows_leaf() { return kRows; }

HWY_FLATTEN void survey_panel_leaf(const float* panel, int64_t depth, ColumnSurvey& survey,
                                   float* magnitudes) {
  struct Column {
    Vector energy, faintest, surplus, inverse, steps, fractions, small, tiny;
  } columns[kPanelVectors];
  const auto each_column = [&](auto visit) HWY_ATTR {
#pragma GCC unroll 4
    for (int64_t j = 0; j < kPanelVectors; ++j) visit(columns[j], j);
  };
  const auto at = [&](int64_t k, int64_t j) HWY_ATTR { return load(panel + k * kPairedWidth + j * kLanes); };
  each_column([](Column& c, int64_t /*j*/) HWY_ATTR {
    c.energy = c.surplus = c.fractions = c.small = c.tiny = splat(0);
    c.faintest = splat(INFINITY);
  });
  for (int64_t first = 0; first < depth; first += kChunk) {
    each_column([&](Column& c, int64_t j) HWY_ATTR {
      Vector squares = splat(0);
#pragma GCC unroll 16
      for (int64_t k = 0; k < kChunk; ++k) squares = hn::MulAdd(at(first + k, j), at(first + k, j), squares);
      c.energy = hn::Add(c.energy, squares);
      c.faintest = hn::Min(c.faintest, squares);
      for (int64_t k = first + j % 2 * 2; k < first + kChunk; k += 8)
        c.surplus =
            hn::Add(c.surplus, hn::MulSub(at(k, j), at(k + 1, j), hn::Mul(at(k + 4, j), at(k + 5, j))));
    });
  }
  each_column([&](Column& c, int64_t /*j*/) HWY_ATTR {
    c.inverse = hn::IfThenElseZero(hn::Ge(c.energy, splat(kLeastEnergy)),
                                   hn::Sqrt(hn::Div(splat(static_cast<float>(depth)), c.energy)));
    // Of a float, infinity's bits keep the exponent alone.
    c.steps = hn::Max(splat(1), hn::Mul(hn::And(c.inverse, splat(INFINITY)), splat(512)));
  });
  for (int64_t k = 0; k < depth; ++k) {
    Vector sum = splat(0);
    each_column([&](Column& c, int64_t j) HWY_ATTR {
      const Vector magnitude = hn::Mul(hn::Abs(at(k, j)), c.inverse);
      const auto counts = hn::Ge(magnitude, splat(0x1p-12F));
      const Vector on_grid = hn::Mul(at(k, j), c.steps);
      c.tiny = hn::Add(c.tiny, hn::IfThenZeroElse(counts, splat(1)));
      c.small = hn::Add(c.small, hn::IfThenElseZero(hn::Lt(magnitude, splat(0x1p-4F)), splat(1)));
      c.fractions = hn::Add(c.fractions, hn::AbsDiff(on_grid, hn::Round(on_grid)));
      sum = hn::Add(sum, hn::IfThenElseZero(counts, magnitude));
    });
    magnitudes[k] += sum_of(sum);
  }
  each_column([&](const Column& c, int64_t j) HWY_ATTR {
    store(c.energy, &survey.energy[j * kLanes]);
    store(c.faintest, &survey.faintest[j * kLanes]);
    store(c.surplus, &survey.surplus[j * kLanes]);
    store(c.fractions, &survey.fractions[j * kLanes]);
    store(c.small, &survey.small[j * kLanes]);
    store(c.tiny, &survey.tiny[j * kLanes]);
  });
}

RowSurvey survey_row_leaf(const float* row, const float* next, const float* presence, int64_t depth) {
  // Two sets of sums hide half of the latency; the next row's hide the rest.
  Vector energy[2] = {splat(0), splat(0)};
  Vector present[2] = {splat(0), splat(0)};
  Vector pairs[2] = {splat(0), splat(0)};
  const auto add = [&](int set, int64_t k) HWY_ATTR {
    const Vector x = load(row + k);
    __builtin_prefetch(next + k);
    energy[set] = hn::MulAdd(x, x, energy[set]);
    present[set] = hn::MulAdd(hn::Abs(x), load(presence + k), present[set]);
    pairs[set] = hn::MulAdd(x, hn::Shuffle2301(x), pairs[set]);
  };
  int64_t k = 0;
  for (; k + 2 * kLanes <= depth; k += 2 * kLanes) {
    add(0, k);
    add(1, k + kLanes);
  }
  if (k < depth) add(0, k);
  static constexpr float kSigns[] = {0, 0, 1, 0, 0, 0, -1, 0, 0, 0, 1, 0, 0, 0, -1, 0, 0, 0};
  const Vector all_pairs = hn::Add(pairs[0], pairs[1]);
  return {sum_of(hn::Add(energy[0], energy[1])),
          sum_of(hn::Add(present[0], present[1])),
          {sum_of(hn::Mul(all_pairs, load(kSigns + 2))), sum_of(hn::Mul(all_pairs, load(kSigns)))}};
}

void pack_tile_row_leaf(const float* row, float factor, int64_t depth, float* to) {
  for (int64_t k = 0; k < depth; k += kChunk, to += kRows * kChunk) {
#pragma GCC unroll 2
    for (int64_t j = 0; j < kChunk; j += kLanes) store(hn::Mul(load(row + k + j), splat(factor)), to + j);
  }
}

void multiply_paired_leaf(const PairedProduct& product) {
  const PanelProduct& p = product.panel;
  const Epilogue& epilogue = p.epilogue;
  constexpr int64_t kRoundBytes = kChunk / 2 * kPairedWidth * sizeof(float);
  const int64_t fetches = p.rows / kRows * (kPanelVectors / 2) * kFetches;
  Lookahead lookahead = {reinterpret_cast<const char*>(p.next_b),
                         std::min<int64_t>((kRoundBytes + fetches - 1) / fetches, 64)};
  const bool activates = epilogue.activation.kind != Activation::Kind::kIdentity && !epilogue.clamps();
  for (int64_t first = 0; first < p.rows; first += kRows) {
    const PairedRow* rows = product.rows + first;
    const auto tile = first < product.paired_rows ? multiply_paired_tile<true> : multiply_paired_tile<false>;
    for (int64_t column = 0; column < kPairedWidth; column += 2 * kLanes)
      tile(product, p.a + first * p.a_stride, rows, column, lookahead);
    for (int64_t i = 0, run = 1; activates && i < kRows; i += run) {
      for (run = 1; i + run < kRows && rows[i + run].index == rows[i].index + run;) ++run;
      if (i == 0 || rows[i].index != rows[i - 1].index)
        activate_rows(epilogue.activation, p.c + rows[i].index * p.c_stride, run, kPairedWidth, p.c_stride);
    }
  }
}

#endif

}  // namespace tensorgraft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensorgraft {

// The baseline has no tile, so it never gets as far as these.
#define TENSORGRAFT_DISPATCH_WIDE(type, function) \
  choose_for_target<decltype(&(type))>(nullptr, HWY_CHOOSE_AVX2(function), HWY_CHOOSE_AVX3(function))

int64_t paired_tile_rows() { return TENSORGRAFT_DISPATCH_WIDE(paired_tile_rows, paired_tile_rows_leaf)(); }

void survey_panel(const float* panel, int64_t depth, ColumnSurvey& survey, float* magnitudes) {
  TENSORGRAFT_DISPATCH_WIDE(survey_panel, survey_panel_leaf)(panel, depth, survey, magnitudes);
}

RowSurvey survey_row(const float* row, const float* next, const float* presence, int64_t depth) {
  return TENSORGRAFT_DISPATCH_WIDE(survey_row, survey_row_leaf)(row, next, presence, depth);
}

void pack_tile_row(const float* row, float factor, int64_t depth, float* to) {
  TENSORGRAFT_DISPATCH_WIDE(pack_tile_row, pack_tile_row_leaf)(row, factor, depth, to);
}

void multiply_paired(const PairedProduct& product) {
  TENSORGRAFT_DISPATCH_WIDE(multiply_paired, multiply_paired_leaf)(product);
}

}  // namespace tensorgraft
#endif
