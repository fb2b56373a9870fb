#include "kernels/integer_gemm.h"

#include <algorithm>

#include "core/memory.h"
#include "kernels/integer_gemm_panel.h"
#include "kernels/panel_regions.h"
#include "kernels/simd.h"

namespace tensorgraft {
namespace {

constexpr int64_t kMostBandRows = 8 * kTileRows;

/// Flipping the top bit turns int8 into uint8 plus 128, and back, and keeps every difference.
uint8_t flip_if(bool condition) { return condition ? 0x80 : 0; }

void set_columns(const IntegerProduct& product, const PackedByteMatrix& b, int64_t first,
                 IntegerPanel& panel) {
  for (int64_t j = 0; j < panel.columns; ++j) {
    panel.b_zero[j] = static_cast<int8_t>(product.b_zero[first + j] ^ flip_if(!b.was_signed()));
  }
  if (product.scaled == nullptr) return;
  for (int64_t j = 0; j < panel.columns; ++j) {
    panel.scale[j] = product.a_scale * product.b_scale[first + j];
    panel.bias[j] = product.bias[first + j];
  }
}

}  // namespace

PackedByteMatrix::PackedByteMatrix(const ByteMatrix& matrix, const Threads& threads)
    : depth_(matrix.rows), columns_(matrix.columns), was_signed_(matrix.is_signed) {
  const int64_t width = integer_panel_width();
  const int64_t even_depth = round_up(depth_, 2);
  data_ = allocate(even_depth * round_up(columns_, width));
  threads.for_ranges(divide_up(columns_, width), depth_ * width / 4, [&](int64_t begin, int64_t end) {
    for (int64_t column = begin * width; column < end * width; column += width) {
      pack_integer_panel(matrix.data + column, columns_, depth_, std::min(width, columns_ - column),
                         flip_if(!was_signed_), reinterpret_cast<int8_t*>(data_.get()) + column * even_depth);
    }
  });
}

void integer_gemm(const IntegerProduct& product, const PackedByteMatrix& b, const Threads& threads) {
  const ByteMatrix& a = product.a;
  const int64_t width = integer_panel_width();
  const int64_t even_depth = round_up(b.depth(), 2);
  // The widened rows stay in half of the second-level cache while the panels stream past.
  const int64_t most_rows = std::min(kMostBandRows, level2_cache_bytes() / 2 / (2 * even_depth + 1));
  const auto multiply = [&](int64_t row, int64_t rows, int64_t column, int64_t column_end) {
    auto* widened = reinterpret_cast<int16_t*>(thread_scratch(rows * even_depth * sizeof(int16_t)));
    int32_t row_sums[kMostBandRows];
    const uint8_t flip = flip_if(a.is_signed);
    for (int64_t i = 0; i < rows; ++i) {
      row_sums[i] = centre_row(a.data + (row + i) * a.columns, a.columns, flip,
                               product.a_zero[row + i] ^ flip, widened + i * even_depth);
    }
    IntegerPanel panel = {.a = widened,
                          .row_sums = row_sums,
                          .rows = rows,
                          .depth = even_depth,
                          .out_stride = product.out_stride};
    for (; column < column_end; column += width) {
      panel.b = b.panel(column);
      panel.columns = std::min(width, column_end - column);
      set_columns(product, b, column, panel);
      const int64_t offset = row * product.out_stride + column;
      if (product.scaled != nullptr) {
        panel.scaled = product.scaled + offset;
      } else {
        panel.sums = product.sums + offset;
      }
      multiply_integer_panel(panel);
    }
  };
  for_each_panel_region(a.rows, b.columns(), b.depth(), most_rows, width, threads, multiply);
}

}  // namespace tensorgraft
