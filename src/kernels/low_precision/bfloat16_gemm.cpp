#include "kernels/low_precision/bfloat16_gemm.h"

#include <algorithm>
#include <vector>

#include "core/arrays/shape.h"
#include "core/memory/memory.h"
#include "kernels/gemm/panel_regions.h"
#include "kernels/low_precision/dot_operands.h"
#include "kernels/low_precision/dot_unit.h"
#include "kernels/simd/simd.h"
#include "kernels/simd/transpose.h"

namespace tensorgraft {
namespace {

constexpr int64_t kWidth = kDotPanelWidth;
constexpr int64_t kMostBandRows = 512;
constexpr int64_t kNarrow = sizeof(uint16_t);
constexpr int64_t kFloat = sizeof(float);

int64_t column_bytes_of(const MatrixView& matrix) {
  return round_up(matrix.rows * kNarrow, DotUnit::step_bytes());
}

void pack_panel(const MatrixView& m, int64_t column, int64_t padded_depth, std::byte* to) {
  // A slice of the panel's depth stays in the first-level cache.
  constexpr int64_t kSlice = 128;
  const int64_t count = std::min(kWidth, m.columns - column);
  for (int64_t k = 0; k < padded_depth; k += kSlice, to += kSlice * kWidth * kNarrow) {
    const auto* from =
        static_cast<const std::byte*>(m.data) + (k * m.row_stride + column * m.column_stride) * kFloat;
    const int64_t depth = std::min(kSlice, m.rows - k);
    const int64_t padded = std::min(kSlice, padded_depth - k);
    if (m.column_stride == 1) {
      narrow_to_panel(from, m.row_stride, depth, padded, count, to);
    } else {
      uint16_t columns[kWidth * kSlice] = {};
      narrow_rows(from, m.column_stride, count, depth, columns, kSlice);
      transpose_words(columns, kSlice * kNarrow, kWidth, padded / 2, reinterpret_cast<float*>(to), kWidth);
    }
  }
}

/// Finishes the block of sums that starts at this row and column.
void finish(const BFloat16Product& product, const SumBlock& block, int64_t row, int64_t column) {
  if (!product.is_out_narrow) return finish_sums(block, product.epilogue.at(row, column));
  SumEpilogue part = product.epilogue;
  part.out = nullptr;  // Counted in floats, this place could lie past the end.
  part = part.at(row, column);
  const int64_t stride = std::exchange(part.stride, kWidth);
  part.out = block.sums;
  finish_sums(block, part);
  narrow_rows(block.sums, kWidth, block.rows, block.columns,
              static_cast<uint16_t*>(product.epilogue.out) + row * stride + column, stride);
}

}  // namespace

bool has_bfloat16_dots() { return dot_instructions() >= DotInstructions::kEmulatedBFloat16; }

int64_t PackedBFloat16Matrix::bytes_needed(const MatrixView& matrix) {
  return column_bytes_of(matrix) * round_up(matrix.columns, kWidth);
}

PackedBFloat16Matrix::PackedBFloat16Matrix(const MatrixView& matrix, std::byte* memory,
                                           const Threads& threads)
    : data_(memory), depth_(matrix.rows), columns_(matrix.columns), column_bytes_(column_bytes_of(matrix)) {
  threads.for_ranges(divide_up(columns_, kWidth), depth_ * kWidth, [&](int64_t begin, int64_t end) {
    for (int64_t column = begin * kWidth; column < end * kWidth; column += kWidth)
      pack_panel(matrix, column, column_bytes_ / kNarrow, memory + column * column_bytes_);
  });
}

void bfloat16_gemm(const BFloat16Product& product, const RowGrid& rows, const PackedBFloat16Matrix& b,
                   const Threads& threads) {
  static constexpr int64_t kOnePiece[] = {0};
  const int64_t piece = b.depth() / std::ssize(rows.offsets);
  const DotUnit::Tiling tiling = DotUnit::tiling(rows, piece * kNarrow);
  const bool is_copied = product.is_a_float32 || !tiling.is_in_place;
  // A band stays in half of the second-level cache while the panels stream past. Windows that are read in
  // place share most of their pieces.
  const int64_t row_bytes = is_copied ? b.column_bytes() : piece * kNarrow;
  const int64_t most_rows = std::min(kMostBandRows, level2_cache_bytes() / 2 / (row_bytes + 1));
  const PanelRegions regions = {
      rows.rows(), b.columns(), b.depth(), most_rows, kWidth, rows.rows() >= b.columns(), tiling.band_step};
  regions.for_each(threads, [&](const Region& region) {
    const uint8_t* starts[kMostBandRows];
    rows.locate(static_cast<const uint8_t*>(product.a), region.row, region.rows, starts);
    alignas(kAlignment) float sums[SumBlock::kMostRows * kWidth];
    if (region.column_end % kWidth != 0) std::fill(std::begin(sums), std::end(sums), 0.F);
    DotPanel panel = {.offsets = rows.offsets, .piece_bytes = piece * kNarrow, .sums = sums};
    if (is_copied) {
      join_rows({std::span(starts, region.rows), rows.offsets,
                 piece * (product.is_a_float32 ? kFloat : kNarrow), product.is_a_float32},
                piece * kNarrow);
      panel.offsets = kOnePiece;
      panel.piece_bytes = b.column_bytes();
    }
    const DotUnit unit(region.rows, tiling.height);
    for (int64_t column = region.column; column < region.column_end; column += kWidth) {
      panel.b = b.panel(column);
      panel.columns = std::min(kWidth, region.column_end - column);
      unit.fetch_next(panel);
      for (int64_t row = 0; row < region.rows; row += panel.rows) {
        panel.starts = starts + row;
        panel.rows = unit.next_rows(region.rows - row);
        if (!product.is_out_narrow)
          product.epilogue.at(region.row + row, column).fetch(panel.rows, panel.columns);
        unit.multiply_bfloat16(panel);
        finish(product, {sums, true, panel.rows, panel.columns}, region.row + row, column);
      }
    }
  });
}

}  // namespace tensorgraft
