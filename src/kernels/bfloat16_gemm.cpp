#include "kernels/bfloat16_gemm.h"

#include <algorithm>
#include <cstring>

#include "core/memory.h"
#include "kernels/dot_tiles.h"
#include "kernels/panel_regions.h"
#include "kernels/simd.h"

namespace tensorgraft {
namespace {

constexpr int64_t kWidth = kDotPanelWidth;
constexpr int64_t kMostBandRows = 10 * SumBlock::kMostRows;

void pack_bfloat16_panel(const MatrixView& m, int64_t column, uint16_t* to) {
  constexpr int64_t kFloatBytes = sizeof(float);
  float pairs[kWidth][2] = {};
  const int64_t count = std::min(kWidth, m.columns - column);
  for (int64_t k = 0; k < m.rows; k += 2, to += 2 * kWidth) {
    const auto* from =
        static_cast<const std::byte*>(m.data) + (k * m.row_stride + column * m.column_stride) * kFloatBytes;
    for (int64_t j = 0; j < count; ++j, from += m.column_stride * kFloatBytes) {
      std::memcpy(&pairs[j][0], from, kFloatBytes);
      std::memcpy(&pairs[j][1], from + m.row_stride * kFloatBytes, kFloatBytes);
    }
    narrow_to_bfloat16(pairs[0], to, 2 * kWidth);
  }
}

}  // namespace

bool has_bfloat16_dots() { return dot_instructions() >= DotInstructions::kEmulatedBFloat16; }

int64_t PackedBFloat16Matrix::bytes_needed(const MatrixView& matrix) {
  return matrix.rows * round_up(matrix.columns, kWidth) * 2;
}

PackedBFloat16Matrix::PackedBFloat16Matrix(const MatrixView& matrix, std::byte* memory,
                                           const Threads& threads)
    : data_(memory), depth_(matrix.rows), columns_(matrix.columns) {
  threads.for_ranges(divide_up(columns_, kWidth), depth_ * kWidth, [&](int64_t begin, int64_t end) {
    for (int64_t column = begin * kWidth; column < end * kWidth; column += kWidth) {
      pack_bfloat16_panel(matrix, column, reinterpret_cast<uint16_t*>(memory) + column * depth_);
    }
  });
}

void bfloat16_gemm(const uint16_t* a, const RowGrid& rows, const PackedBFloat16Matrix& b,
                   const SumEpilogue& epilogue, const Threads& threads) {
  static constexpr float kZeros[kWidth] = {};
  const int64_t piece_bytes = 2 * b.depth() / std::ssize(rows.offsets);
  // A band stays in half of the second-level cache while the panels stream past. Windows share most of their
  // pieces.
  const int64_t most_rows = std::min(kMostBandRows, level2_cache_bytes() / 2 / (piece_bytes + 1));
  const PanelRegions regions = {rows.rows(), b.columns(), b.depth(),
                                most_rows,   kWidth,      rows.rows() >= b.columns()};
  regions.for_each(threads, [&](int64_t first, int64_t count, int64_t column, int64_t column_end) {
    const uint8_t* starts[kMostBandRows];
    rows.locate(reinterpret_cast<const uint8_t*>(a), first, count, starts);
    alignas(kAlignment) float sums[SumBlock::kMostRows * kWidth] = {};
    for (; column < column_end; column += kWidth) {
      DotPanel panel = {.offsets = rows.offsets,
                        .piece_bytes = piece_bytes,
                        .b = b.panel(column),
                        .columns = std::min(kWidth, column_end - column),
                        .initial = kZeros,
                        .sums = sums};
      panel.fetch_next_panel(count);
      for (int64_t row = 0; row < count; row += panel.rows) {
        panel.starts = starts + row;
        panel.rows = SumBlock::next_rows(count - row);
        const SumEpilogue part = epilogue.at(first + row, column);
        part.fetch(panel.rows, panel.columns);
        multiply_bfloat16_dots(panel);
        finish_sums({sums, true, panel.rows, panel.columns}, part);
      }
    }
  });
}

}  // namespace tensorgraft
