#include "kernels/blocks/rounded_gemm.h"

#include <algorithm>

#include "core/arrays/shape.h"
#include "core/memory/memory.h"
#include "core/threads/watch.h"
#include "kernels/gemm/panel_regions.h"
#include "kernels/simd/simd.h"
#include "kernels/vector/vector_math.h"

namespace tensorgraft {
namespace {

constexpr int64_t kTileFloats = RoundedTiles::kMostRows * RoundedTiles::kMostWidth;
/// Rows are rounded so many bytes at a time, which bounds the scratch memory.
constexpr int64_t kMostRoundedBytes = 4 << 20;
/// With so many rows for each, threads divide the rows, and what they round and write stays in their caches.
constexpr int64_t kLeastOwnRows = 32;

int64_t groups_in(const CodeMatrix& weight) { return divide_up(weight.depth(), weight.group_size()); }

/// Some rows of the left operand, rounded and cut into tiles, in the calling thread's scratch memory.
class RoundedRows {
 public:
  RoundedRows(const float* a, int64_t stride, int64_t rows, const CodeMatrix& form, const RoundedTiles& tiles,
              const Threads& threads)
      : tiles_(tiles), a_(a), stride_(stride), depth_(form.depth()), groups_(groups_in(form)) {
    rounded_ = reinterpret_cast<RoundedGroup*>(thread_scratch(rows * (groups_ * sizeof(RoundedGroup) + 1)));
    is_rounded_ = reinterpret_cast<bool*>(rounded_ + rows * groups_);
    const auto round = [&](int64_t begin, int64_t end) {
      for (int64_t first = begin * tiles.rows; first < end * tiles.rows; first += tiles.rows) {
        const int64_t height = std::min(tiles.rows, rows - first);
        for (int64_t i = 0; i < height; ++i) {
          RoundedGroup* to = rounded_ + first * groups_ + i;
          const bool is_rounded = round_row(a + (first + i) * stride, depth_, form.group_size(), to, height);
          for (int64_t group = 0; !is_rounded && group < groups_; ++group) to[group * height] = {};
          is_rounded_[first + i] = is_rounded;
        }
      }
    };
    threads.for_ranges(divide_up(rows, tiles.rows), tiles.rows * depth_, round);
  }

  /// Works out a layer for the tile that starts at `row` and `column`.
  void multiply(const CodeLayer& layer, int64_t row, int64_t height, int64_t column, float* sums) const {
    const CodePanel panel = layer.weight.panel(column);
    tiles_.multiply(rounded_ + row * groups_, height, panel, sums);
    for (int64_t i = 0; i < height; ++i) {
      if (!is_rounded_[row + i])
        tiles_.multiply_plainly(a_ + (row + i) * stride_, depth_, panel, sums + i * tiles_.width);
    }
    if (layer.activation.kind != Activation::Kind::kIdentity)
      activate(layer.activation, sums, sums, height * tiles_.width);
  }

 private:
  RoundedTiles tiles_;
  const float* a_;
  int64_t stride_;
  int64_t depth_;
  int64_t groups_;
  RoundedGroup* rounded_;
  bool* is_rounded_;
};

/// A tile's rows lie far apart, and often in another core's cache, so they are asked for before its
/// arithmetic.
void fetch_lines_of(const TileStore& tile) {
  constexpr int64_t kLine = kAlignment / sizeof(float);
  for (int64_t row = 0; row < tile.rows * tile.stride; row += tile.stride) {
    for (int64_t i = row; i < row + tile.columns; i += kLine) {
#ifdef __x86_64__
      // The builtin would ask for a line to read, as the baseline does not promise this instruction.
      asm("prefetchw (%0)" : : "r"(tile.out + i));
#else
      __builtin_prefetch(tile.out + i, 1);
#endif
      if (tile.residual != nullptr) __builtin_prefetch(tile.residual + i);
    }
  }
}

/// One panel of a product, for some rows that are counted from `first_row` in the result.
void multiply_panel(const RoundedRows& a, const RoundedTiles& tiles, const RoundedProduct& product,
                    int64_t first_row, const Region& region, int64_t column) {
  alignas(kAlignment) float sums[kTileFloats];
  alignas(kAlignment) float factors[kTileFloats];
  const int64_t columns = product.layer->weight.columns();
  for (int64_t row = region.row, end = row + region.rows; row < end; row += tiles.rows) {
    const int64_t height = std::min(tiles.rows, end - row);
    const int64_t offset = (first_row + row) * columns + column;
    const TileStore to = {height,
                          std::min(tiles.width, columns - column),
                          columns,
                          product.gate != nullptr ? factors : nullptr,
                          product.residual != nullptr ? product.residual + offset : nullptr,
                          product.out + offset};
    fetch_lines_of(to);
    if (product.gate != nullptr) a.multiply(*product.gate, row, height, column, factors);
    a.multiply(*product.layer, row, height, column, sums);
    tiles.store(sums, to);
  }
}

}  // namespace

void rounded_gemm(const float* a, int64_t a_stride, int64_t rows, std::span<const RoundedProduct> products,
                  const Threads& threads) {
  const RoundedTiles tiles = rounded_tiles();
  const CodeMatrix& form = products[0].layer->weight;
  const auto padded = [&](const RoundedProduct& p) {
    return round_up(p.layer->weight.columns(), tiles.width);
  };
  int64_t all_columns = 0;
  for (const RoundedProduct& product : products) all_columns += padded(product);
  const auto row_bytes = static_cast<int64_t>(groups_in(form) * sizeof(RoundedGroup));
  // A band's rounded rows stay in the second-level cache while the panels stream past.
  const int64_t band = std::max(tiles.rows, level2_cache_bytes() / 4 / row_bytes);
  const int64_t most_rows = round_up(divide_up(kMostRoundedBytes, row_bytes), tiles.rows);

  for (int64_t first = 0; first < rows; first += most_rows) {
    const int64_t count = std::min(most_rows, rows - first);
    const RoundedRows rounded(a + first * a_stride, a_stride, count, form, tiles, threads);
    const auto multiply = [&](const Region& region) {
      // The products' panels are numbered on from one to the next.
      int64_t start = 0;
      for (const RoundedProduct& product : products) {
        const int64_t end = std::min(region.column_end, start + padded(product));
        for (int64_t column = std::max(region.column, start); column < end; column += tiles.width) {
          pace(region.rows * form.depth());
          multiply_panel(rounded, tiles, product, first, region, column - start);
        }
        start += padded(product);
      }
    };
    const bool shares_rows = count >= kLeastOwnRows * threads.count();
    PanelRegions{count, all_columns, form.depth(), band, tiles.width, shares_rows, tiles.rows}.for_each(
        threads, multiply);
  }
}

}  // namespace tensorgraft
