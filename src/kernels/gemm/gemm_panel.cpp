#include "kernels/gemm/gemm_panel.h"

#include <algorithm>
#include <cstring>

#include "kernels/simd/simd.h"
#include "kernels/simd/transpose.h"
#include "kernels/vector/vector_math.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/gemm/gemm_panel.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include "kernels/gemm/tile_epilogue-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tensorgraft::HWY_NAMESPACE {
namespace {

constexpr int kVectors = kPanelVectors;
constexpr int64_t kWidth = kVectors * kLanes;
constexpr int64_t kCacheLine = 64;
constexpr int64_t kPairBytes = 2 * kWidth * sizeof(float);

/// A walk through memory that the tiles of a panel share out between them.
struct Prefetch {
  const char* next;
  int64_t step;
};

#define TENSORGRAFT_EACH_SUM                              \
  _Pragma("GCC unroll 6") for (int i = 0; i < kRows; ++i) \
      _Pragma("GCC unroll 4") for (int j = 0; j < kUsed; ++j)

template <int kRows, int kUsed>
HWY_INLINE void add_products(const float* const (&a)[kRows], int64_t k, const float* b,
                             Vector (&sums)[kRows][kUsed]) {
  Vector panel_row[kUsed];
#pragma GCC unroll 4
  for (int j = 0; j < kUsed; ++j) panel_row[j] = load(b + j * kLanes);
  TENSORGRAFT_EACH_SUM sums[i][j] = hn::MulAdd(splat(a[i][k]), panel_row[j], sums[i][j]);
}

template <int kRows, int kUsed>
HWY_INLINE void multiply_tile(const PanelProduct& p, int64_t row, const TileOutput& out, Prefetch& prefetch) {
  Vector sums[kRows][kUsed];
  TENSORGRAFT_EACH_SUM sums[i][j] = splat(0);
  // The loads and stores at the end would otherwise wait for these lines.
  TENSORGRAFT_EACH_SUM if (j * kLanes * sizeof(float) % kCacheLine == 0) {
    __builtin_prefetch(out.c + i * out.stride + j * kLanes);
  }
  // A row that is not aligned ends in one more.
  TENSORGRAFT_EACH_SUM if (j == 0) __builtin_prefetch(out.c + i * out.stride + kUsed * kLanes - 1);
  if (out.residual != nullptr) {
    TENSORGRAFT_EACH_SUM if (j * kLanes * sizeof(float) % kCacheLine == 0) {
      __builtin_prefetch(out.residual + i * out.residual_stride + j * kLanes);
    }
  }

  const float* b = p.b;
  const int64_t b_stride = p.b_stride;
  const int64_t depth = p.depth;
  const char* ahead = prefetch.next;
  const int64_t step = prefetch.step;
  for (int64_t tap = 0; tap < p.taps; ++tap) {
    // Rows are addressed from their ends, so that the index counts up to zero and needs no bound.
    const float* a[kRows];
#pragma GCC unroll 6
    for (int i = 0; i < kRows; ++i) {
      a[i] = depth + (p.table != nullptr ? p.table[tap * p.a_stride + row + i] + p.table_offset
                                         : p.a + (row + i) * p.a_stride);
    }
    int64_t k = -depth;
    if constexpr (kPairBytes > 2 * kCacheLine) {
      // With few tiles, memory is the bound, and each has two lines to fetch for a row.
      for (; step > 2 * kCacheLine && k != 0; ++k, b += b_stride, ahead += step / 2) {
        __builtin_prefetch(ahead, 0, 2);
        __builtin_prefetch(ahead + kCacheLine, 0, 2);
        add_products(a, k, b, sums);
      }
      // A row of wide vectors is work enough for one round, and a longer loop is slower.
      for (; k != 0; ++k, b += b_stride, ahead += step / 2) {
        __builtin_prefetch(ahead, 0, 2);
        add_products(a, k, b, sums);
      }
    } else {
      if (depth % 2 != 0) {
        add_products(a, k++, b, sums);
        b += b_stride;
      }
      for (; k != 0; k += 2, b += 2 * b_stride, ahead += step) {
        __builtin_prefetch(ahead, 0, 2);
        add_products(a, k, b, sums);
        add_products(a, k + 1, b + b_stride, sums);
      }
    }
  }
  prefetch.next = ahead;

  if (p.accumulate) {
    TENSORGRAFT_EACH_SUM sums[i][j] = hn::Add(sums[i][j], load(out.c + i * out.stride + j * kLanes));
  }
  finish_tile(
      p, out, [](int i) { return i; }, sums);
}

template <int kRows, int kUsed>
HWY_NOINLINE void multiply_tiles(const PanelProduct& p, int64_t row, int64_t count, TileOutput out,
                                 Prefetch& prefetch) {
  const bool activates = p.epilogue.activation.kind != Activation::Kind::kIdentity && !p.epilogue.clamps();
  for (; count > 0; --count, row += kRows) {
    multiply_tile<kRows, kUsed>(p, row, out, prefetch);
    if (activates) activate_rows(p.epilogue.activation, out.c, kRows, kUsed * kLanes, out.stride);
    out.c += kRows * out.stride;
    if (out.residual != nullptr) out.residual += kRows * out.residual_stride;
  }
}

#undef TENSORGRAFT_EACH_SUM

using TileFunction = void (*)(const PanelProduct&, int64_t, int64_t, TileOutput, Prefetch&);

template <int kUsed = kVectors>
TileFunction tile_function(int64_t rows, int64_t vectors) {
  if constexpr (kUsed > 1) {
    if (vectors < kUsed) return tile_function<kUsed - 1>(rows, vectors);
  }
  static constexpr TileFunction kByRows[] = {multiply_tiles<1, kUsed>, multiply_tiles<2, kUsed>,
                                             multiply_tiles<3, kUsed>, multiply_tiles<4, kUsed>,
                                             multiply_tiles<5, kUsed>, multiply_tiles<6, kUsed>};
  return kByRows[rows - 1];
}

/// A tile whose last vector is partial works on padded copies, so that it touches nothing beyond its edge.
HWY_NOINLINE void multiply_ragged_tile(TileFunction tile, const PanelProduct& p, int64_t row, int64_t rows,
                                       const TileOutput& out, Prefetch& prefetch) {
  HWY_ALIGN float c[kTileRows * kWidth];
  HWY_ALIGN float residual[kTileRows * kWidth];
  HWY_ALIGN float bias[kWidth];
  const int64_t whole = p.columns / kLanes * kLanes;
  const auto pad = [&](const float* from, int64_t stride, int64_t count, float* to) HWY_ATTR -> float* {
    if (from == nullptr) return nullptr;
    for (int64_t i = 0; i < count; ++i, from += stride) {
      for (int64_t j = 0; j < whole; j += kLanes) store(load(from + j), to + i * kWidth + j);
      store(load_first(from + whole, p.columns - whole), to + i * kWidth + whole);
    }
    return to;
  };
  if (p.accumulate) pad(out.c, out.stride, rows, c);
  tile(p, row, 1,
       {c, kWidth, pad(out.bias, 0, 1, bias), pad(out.residual, out.residual_stride, rows, residual), kWidth},
       prefetch);
  for (int64_t i = 0; i < rows; ++i) {
    float* to = out.c + i * out.stride;
    for (int64_t j = 0; j < whole; j += kLanes) store(load(c + i * kWidth + j), to + j);
    store_first(load(c + i * kWidth + whole), to + whole, p.columns - whole);
  }
}

}  // namespace

int64_t panel_width_leaf() { return kWidth; }

void multiply_panel_leaf(const PanelProduct& p) {
  const int64_t vectors = (p.columns + kLanes - 1) / kLanes;
  const int64_t tiles = (p.rows + kTileRows - 1) / kTileRows;
  // A tile fetches once for every two rows of the panel, at a pace that covers the next panel by the last
  // tile.
  Prefetch prefetch = {reinterpret_cast<const char*>(p.b), 0};
  if (p.next_b != nullptr && tiles > 1) {
    prefetch = {reinterpret_cast<const char*>(p.next_b), 2 * ((kPairBytes / 2 + tiles - 1) / tiles)};
  }
  const Epilogue& epilogue = p.epilogue;
  for (int64_t row = 0, rows = 0; row < p.rows; row += rows) {
    // A last tile of one or two rows would leave the multipliers idle, so it borrows from the one before.
    const int64_t left = p.rows - row;
    const int64_t height = left > kTileRows && left <= kTileRows + 2 ? 4 : std::min(left, kTileRows);
    const bool is_ragged = p.columns % kLanes != 0;
    const int64_t count = height < kTileRows || is_ragged
                              ? 1
                              : left / kTileRows - (left % kTileRows == 1 || left % kTileRows == 2 ? 1 : 0);
    rows = height * count;
    const TileOutput out = {p.c + row * p.c_stride, p.c_stride, epilogue.bias, epilogue.at(row, 0).residual,
                            epilogue.residual_stride};
    const TileFunction tile = tile_function(height, vectors);
    is_ragged ? multiply_ragged_tile(tile, p, row, rows, out, prefetch) : tile(p, row, count, out, prefetch);
  }
}

void pack_panel_leaf(const std::byte* from, int64_t row_stride, int64_t column_stride, int64_t depth,
                     int64_t columns, float* to) {
  const int64_t row_bytes = row_stride * static_cast<int64_t>(sizeof(float));
  const int64_t column_bytes = column_stride * static_cast<int64_t>(sizeof(float));
  if (columns < kWidth) std::fill_n(to, depth * kWidth, 0.0F);
  if (column_stride == 1 && columns == kWidth) {
    for (int64_t k = 0; k < depth; ++k)
      std::memcpy(to + k * kWidth, from + k * row_bytes, kWidth * sizeof(float));
    return;
  }
  if (row_stride == 1) return transpose_words(from, column_bytes, columns, depth, to, kWidth);
  for (int64_t k = 0; k < depth; ++k) {
    for (int64_t j = 0; j < columns; ++j)
      std::memcpy(to + k * kWidth + j, from + k * row_bytes + j * column_bytes, sizeof(float));
  }
}

}  // namespace tensorgraft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensorgraft {

int64_t panel_width() { return TENSORGRAFT_DISPATCH(panel_width_leaf)(); }

void multiply_panel(const PanelProduct& product) { TENSORGRAFT_DISPATCH(multiply_panel_leaf)(product); }

void pack_panel(const std::byte* from, int64_t row_stride, int64_t column_stride, int64_t depth,
                int64_t columns, float* to) {
  TENSORGRAFT_DISPATCH(pack_panel_leaf)(from, row_stride, column_stride, depth, columns, to);
}

}  // namespace tensorgraft
#endif
