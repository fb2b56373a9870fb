#include "kernels/blocks/block_gemm.h"

#include <algorithm>

#include "core/arrays/shape.h"
#include "core/memory/memory.h"
#include "kernels/gemm/gemm_panel.h"
#include "kernels/gemm/panel_regions.h"
#include "kernels/simd/simd.h"
#include "kernels/vector/vector_math.h"

namespace tensorgraft {
namespace {

constexpr int64_t kWordBytes = 4;

/// Turns `count` columns of `length` 32-bit words each into `length` rows of a panel.
void transpose_words(const void* from, int64_t first, int64_t count, int64_t length, const void* panel) {
  // The float packer only moves bits, so it serves for codes too.
  pack_panel(static_cast<const std::byte*>(from) + first * length * kWordBytes, 1, length, length, count,
             static_cast<float*>(const_cast<void*>(panel)));
}

void multiply_one_row(const float* a, const PackedBlockMatrix& b, const float* bias, float* c,
                      const Threads& threads) {
  const BlockPanel form = b.panel(0);
  const int64_t padded_depth = form.blocks * form.block_size;
  const int64_t width = form.width;
  auto* values =
      reinterpret_cast<float*>(thread_scratch((padded_depth + form.blocks + width) * sizeof(float)));
  PreparedRow row = {values, values + padded_depth};
  std::fill(std::copy_n(a, b.depth(), values), row.block_sums, 0.F);
  prepare_row(form, row);
  float* ragged = row.block_sums + form.blocks;
  threads.for_ranges(divide_up(b.columns(), width), padded_depth * width / 4,
                     [&](int64_t begin, int64_t end) {
                       for (int64_t column = begin * width; column < end * width; column += width) {
                         const int64_t count = std::min(width, b.columns() - column);
                         multiply_block_panel(row, b.panel(column), count == width ? c + column : ragged);
                         if (count < width) std::copy_n(ragged, count, c + column);
                         if (bias != nullptr)
                           combine(Arithmetic::kAdd, {c + column}, {bias + column}, c + column, count);
                       }
                     });
}

}  // namespace

PackedBlockMatrix::PackedBlockMatrix(const BlockMatrix& matrix, const Threads& threads)
    : depth_(matrix.depth), columns_(matrix.columns) {
  const int64_t width = panel_width();
  const int64_t padded_columns = round_up(columns_, width);
  const int64_t blocks = divide_up(depth_, matrix.block_size);
  first_ = {.bits = matrix.bits, .block_size = matrix.block_size, .blocks = blocks, .width = width};
  const int64_t words = first_.words_per_column();
  const bool has_zeros = matrix.zero_points != nullptr;
  data_ = allocate_pages(padded_columns * (words + (has_zeros ? 2 : 1) * blocks) * kWordBytes);
  first_.words = reinterpret_cast<const uint32_t*>(data_.get());
  first_.scales = reinterpret_cast<const float*>(first_.words + padded_columns * words);
  if (has_zeros) first_.zero_points = first_.scales + padded_columns * blocks;
  threads.for_ranges(padded_columns / width, words * width, [&](int64_t begin, int64_t end) {
    for (int64_t column = begin * width; column < end * width; column += width) {
      const BlockPanel to = panel(column);
      const int64_t count = std::min(width, columns_ - column);
      transpose_words(matrix.codes, column, count, words, to.words);
      transpose_words(matrix.scales, column, count, blocks, to.scales);
      if (has_zeros) transpose_words(matrix.zero_points, column, count, blocks, to.zero_points);
    }
  });
}

BlockPanel PackedBlockMatrix::panel(int64_t column) const {
  BlockPanel panel = first_;
  panel.words += column * panel.words_per_column();
  panel.scales += column * panel.blocks;
  if (panel.zero_points != nullptr) panel.zero_points += column * panel.blocks;
  return panel;
}

void block_gemm(const float* a, int64_t rows, const PackedBlockMatrix& b, const float* bias, float* c,
                const Threads& threads) {
  if (rows == 1) return multiply_one_row(a, b, bias, c, threads);
  const int64_t width = panel_width();
  // A decoded slice of a panel takes half of a 32 KB first-level cache. Decoding costs about as much as five
  // rows do, and each band of rows repeats it.
  const int64_t slice = 4096 / width;
  constexpr int64_t kMostRows = 40 * kTileRows;
  const auto multiply = [&](const Region& region) {
    auto* decoded = reinterpret_cast<float*>(thread_scratch(slice * width * sizeof(float)));
    PanelProduct product = {
        .a_stride = b.depth(), .b = decoded, .b_stride = width, .c_stride = b.columns(), .rows = region.rows};
    for (int64_t column = region.column; column < region.column_end; column += width) {
      product.c = c + region.row * b.columns() + column;
      product.columns = std::min(width, region.column_end - column);
      for (int64_t k = 0; k < b.depth(); k += slice) {
        product.a = a + region.row * b.depth() + k;
        product.depth = std::min(slice, b.depth() - k);
        product.accumulate = k > 0;
        product.epilogue.bias = bias != nullptr && k + slice >= b.depth() ? bias + column : nullptr;
        decode_block_panel(b.panel(column), k, product.depth, decoded);
        multiply_panel(product);
      }
    }
  };
  // A band's rows stay in the second-level cache while the panels stream past.
  const int64_t fitting = level2_cache_bytes() / 2 / (b.depth() * static_cast<int64_t>(sizeof(float)));
  PanelRegions{rows, b.columns(), b.depth(), std::clamp(fitting, kMostRows / 4, kMostRows), width}.for_each(
      threads, multiply);
}

}  // namespace tensorgraft
