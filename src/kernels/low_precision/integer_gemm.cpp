// Rows are multiplied as uint8 and panels as int8, with their zero points left in. Those come out afterwards:
// sum((a - x) * (b - y)) = sum(a * b) - x * sum(b) - y * sum(a - x).

#include "kernels/low_precision/integer_gemm.h"

#include <algorithm>

#include "core/arrays/shape.h"
#include "core/memory/memory.h"
#include "core/threads/watch.h"
#include "kernels/gemm/panel_regions.h"
#include "kernels/low_precision/byte_rows.h"
#include "kernels/low_precision/dot_operands.h"
#include "kernels/low_precision/dot_unit.h"
#include "kernels/low_precision/integer_gemm_panel.h"
#include "kernels/simd/simd.h"

namespace tensorgraft {
namespace {

constexpr int64_t kMostBandRows = 256;
constexpr int64_t kMostColumns = SumBlock::kMostColumns;
static_assert(kDotPanelWidth == kMostColumns);

/// Flipping the top bit turns int8 into uint8 plus 128, and back, and keeps every difference.
uint8_t flip_if(bool condition) { return condition ? 0x80 : 0; }

bool has_dots() { return byte_dots() != ByteDots::kWidened; }

/// Writes the part of a matrix that a panel holds, as rows of `width` with the pieces padded.
void gather_panel(const ByteMatrix& m, int64_t column, int64_t width, std::vector<uint8_t>& rows) {
  const int64_t piece = m.rows / m.pieces;
  const int64_t count = std::min(width, m.columns - column);
  rows.assign(m.pieces * round_up(piece, 4) * width, flip_if(!m.is_signed));
  for (int64_t first = 0; first < m.rows; first += piece) {
    uint8_t* to = &rows[first / piece * round_up(piece, 4) * width];
    if (!m.is_column_major) {
      for (int64_t k = 0; k < piece; ++k)
        std::copy_n(m.data + (first + k) * m.columns + column, count, to + k * width);
      continue;
    }
    for (int64_t j = 0; j < count; ++j) {
      const uint8_t* from = m.data + (column + j) * m.rows + first;
      for (int64_t k = 0; k < piece; ++k) to[k * width + j] = from[k];
    }
  }
}

/// Some rows of the left operand, in the form that the tiles read.
class Band {
 public:
  Band(const IntegerProduct& product, const RowGrid& grid, const DotUnit::Tiling& tiling,
       const PackedByteMatrix& b, bool has_b_zeros, int64_t first, int64_t count)
      : unit_(count, tiling.height),
        product_(product),
        b_(b),
        first_(first),
        count_(count),
        has_b_zeros_(has_b_zeros),
        offsets_(grid.offsets) {
    const uint8_t flip = flip_if(product.is_a_signed);
    grid.locate(product.a, first, count, starts_);
    for (int64_t i = 0; i < count && has_b_zeros; ++i) {
      centred_sums_[i] = static_cast<uint32_t>(-b.depth() * (product.a_zero[first + i] ^ flip));
      for (const int64_t offset : offsets_)
        centred_sums_[i] += sum_bytes(starts_[i] + offset, b.piece(), flip);
    }
    piece_ = b.padded_piece();
    if (!is_copied(product, grid, tiling, b)) return;
    if (has_dots() && dot_instructions() == DotInstructions::kNone) {
      copy_pieces(flip);
      return;
    }
    if (has_dots()) {
      join_rows({std::span(starts_, count), offsets_, b.piece(), false, flip}, piece_);
    } else {
      widen_rows(flip);
    }
    static constexpr int64_t kOnePiece[] = {0};
    piece_ = round_up(std::ssize(offsets_) * piece_, DotUnit::step_bytes());
    offsets_ = kOnePiece;
  }

  static bool is_copied(const IntegerProduct& product, const RowGrid& grid, const DotUnit::Tiling& tiling,
                        const PackedByteMatrix& b) {
    return !has_dots() || !tiling.is_in_place || product.is_a_signed ||
           (b.piece() != b.padded_piece() && !grid.has_slack);
  }

  void multiply_panel(int64_t column, int64_t columns) const {
    pace(count_ * b_.depth());
    alignas(kAlignment) int32_t initial[kMostColumns];
    alignas(kAlignment) int32_t sums[SumBlock::kMostRows * kMostColumns];
    const ByteDots dots = byte_dots();
    const uint32_t shared_zero =
        (product_.a_zero.repeated ? a_zero(0) : 0) - (dots == ByteDots::kFours ? kFoursShift : 0);
    start_sums(b_.column_sums() + column, shared_zero,
               product_.sum_bias != nullptr ? product_.sum_bias + column : nullptr, columns, initial);
    DotPanel panel = {.offsets = offsets_,
                      .piece_bytes = piece_,
                      .b = reinterpret_cast<const std::byte*>(b_.panel(column)),
                      .columns = columns,
                      .initial = initial,
                      .sums = sums};
    unit_.fetch_next(panel);
    const PanelEpilogue epilogue(product_.epilogue.at(first_, column), columns);
    const PanelExcess* excess = b_.excess(column);
    if (const std::optional<PlainCodes> codes = epilogue.plain_codes();
        codes && !DotUnit::is_matrix_unit() && !has_b_zeros_ && product_.a_zero.repeated) {
      panel.starts = starts_;
      panel.rows = count_;
      return unit_.multiply_bytes(panel, {excess, &*codes});
    }
    for (int64_t row = 0; row < count_; row += panel.rows) {
      panel.starts = starts_ + row;
      panel.rows = unit_.next_rows(count_ - row);
      epilogue.fetch(row, panel.rows);
      if (dots != ByteDots::kWidened) {
        unit_.multiply_bytes(panel, {excess});
      } else {
        multiply_widened(reinterpret_cast<const int16_t*>(starts_[row]), panel.rows, piece_, b_.panel(column),
                         initial, sums);
      }
      take_out_row_terms(row, panel.rows, column, columns, sums);
      epilogue.finish(sums, row, panel.rows);
    }
  }

 private:
  /// The pieces stay apart, as the panels' excess counts them. Their padding meets zeros, so it is not set.
  void copy_pieces(uint8_t flip) {
    const int64_t pieces = std::ssize(offsets_);
    const int64_t stride = DotUnit::copy_stride(pieces * piece_);
    std::byte* memory = thread_scratch(count_ * stride + pieces * sizeof(int64_t));
    for (int64_t i = 0; i < count_; ++i) {
      auto* to = reinterpret_cast<uint8_t*>(memory + i * stride);
      const uint8_t* from = std::exchange(starts_[i], to);
      for (int64_t n = 0; n < pieces; ++n) flip_bytes(from + offsets_[n], flip, to + n * piece_, b_.piece());
    }
    auto* offsets = reinterpret_cast<int64_t*>(memory + count_ * stride);
    for (int64_t n = 0; n < pieces; ++n) offsets[n] = n * piece_;
    offsets_ = {offsets, offsets_.size()};
  }

  void widen_rows(uint8_t flip) {
    auto* to =
        reinterpret_cast<int16_t*>(thread_scratch(count_ * std::ssize(offsets_) * piece_ * sizeof(int16_t)));
    for (int64_t i = 0; i < count_; ++i) {
      const uint8_t* from = std::exchange(starts_[i], reinterpret_cast<uint8_t*>(to));
      for (const int64_t offset : offsets_) {
        widen_bytes(from + offset, flip, to, b_.piece());
        std::fill(to + b_.piece(), to + piece_, 0);
        to += piece_;
      }
    }
  }

  uint32_t a_zero(int64_t row) const { return product_.a_zero[first_ + row] ^ flip_if(product_.is_a_signed); }

  void take_out_row_terms(int64_t row, int64_t rows, int64_t column, int64_t columns, int32_t* sums) const {
    if (has_b_zeros_) {
      int32_t zeros[kMostColumns] = {};
      for (int64_t j = 0; j < columns; ++j) {
        zeros[j] = (product_.b_zero[column + j] ^ flip_if(b_.was_signed())) - 128;
      }
      subtract_outer_product(centred_sums_ + row, rows, zeros, sums);
    }
    if (!product_.a_zero.repeated) {
      uint32_t zeros[SumBlock::kMostRows];
      for (int64_t i = 0; i < rows; ++i) zeros[i] = a_zero(row + i);
      subtract_outer_product(zeros, rows, b_.column_sums() + column, sums);
    }
  }

  DotUnit unit_;
  const IntegerProduct& product_;
  const PackedByteMatrix& b_;
  int64_t first_;
  int64_t count_;
  bool has_b_zeros_;
  std::span<const int64_t> offsets_;
  int64_t piece_ = 0;
  const uint8_t* starts_[kMostBandRows];
  uint32_t centred_sums_[kMostBandRows];
};

}  // namespace

int64_t PackedByteMatrix::bytes_needed(const ByteMatrix& matrix) {
  // The last step of a panel may reach past its end, where it meets the zeros that pad the left operand.
  const int64_t depth = matrix.pieces * round_up(matrix.rows / matrix.pieces, 4);
  return depth * round_up(matrix.columns, integer_panel_width()) +
         (round_up(depth, DotUnit::step_bytes()) - depth) * integer_panel_width();
}

PackedByteMatrix::PackedByteMatrix(const ByteMatrix& matrix, const Threads& threads, std::byte* memory)
    : pieces_(matrix.pieces),
      piece_(matrix.rows / matrix.pieces),
      columns_(matrix.columns),
      was_signed_(matrix.is_signed) {
  if (memory == nullptr) {
    owned_ = allocate(bytes_needed(matrix));
    memory = owned_.get();
  }
  auto* panels = reinterpret_cast<int8_t*>(memory);
  data_ = panels;
  const int64_t width = integer_panel_width();
  const int64_t padded_depth = pieces_ * padded_piece();
  column_sums_.resize(round_up(columns_, width));
  if (byte_dots() == ByteDots::kPairs) excess_.resize(divide_up(columns_, width));
  threads.for_ranges(divide_up(columns_, width), padded_depth * width / 4, [&](int64_t begin, int64_t end) {
    std::vector<uint8_t> rows;
    for (int64_t column = begin * width; column < end * width; column += width) {
      const bool in_place = !matrix.is_column_major && column + width <= columns_ && padded_depth == depth();
      if (!in_place) gather_panel(matrix, column, width, rows);
      pack_integer_panel({in_place ? matrix.data + column : rows.data(), in_place ? columns_ : width,
                          padded_depth, flip_if(!was_signed_), has_dots()},
                         panels + column * padded_depth, &column_sums_[column]);
      if (!excess_.empty())
        excess_[column / width] = take_excess(panels + column * padded_depth, pieces_, padded_piece());
    }
  });
}

const PanelExcess* PackedByteMatrix::excess(int64_t column) const {
  return excess_.empty() ? nullptr : &excess_[column / integer_panel_width()];
}

void integer_gemm(const IntegerProduct& product, const RowGrid& rows, const PackedByteMatrix& b,
                  const Threads& threads) {
  bool has_b_zeros = false;
  for (int64_t j = 0; j < (product.b_zero.repeated ? 1 : b.columns()); ++j) {
    has_b_zeros |= product.b_zero[j] != flip_if(!b.was_signed());
  }
  // A band stays in half of the second-level cache while the panels stream past. Windows that are read in
  // place share most of their pieces.
  const DotUnit::Tiling tiling = DotUnit::tiling(rows, b.padded_piece());
  const bool is_copied = Band::is_copied(product, rows, tiling, b);
  const int64_t row_bytes = is_copied ? 2 * b.depth() : b.piece();
  const int64_t most_rows = std::min(kMostBandRows, level2_cache_bytes() / 2 / (row_bytes + 1));
  const int64_t width = integer_panel_width();
  const bool has_setup = is_copied || has_b_zeros || DotUnit::is_matrix_unit();
  // Regions count their work in float32's multiplications. VNNI does four in the time of one, and an epilogue
  // takes about eight.
  const int64_t cost = !has_setup && byte_dots() == ByteDots::kFours ? b.depth() / 4 + 8 : b.depth();
  const PanelRegions regions = {rows.rows(),      b.columns(), cost,
                                most_rows,        width,       rows.rows() >= b.columns(),
                                tiling.band_step, has_setup};
  regions.for_each(threads, [&](const Region& region) {
    const Band band(product, rows, tiling, b, has_b_zeros, region.row, region.rows);
    for (int64_t column = region.column; column < region.column_end; column += width)
      band.multiply_panel(column, std::min(width, region.column_end - column));
    product.epilogue.at(region.row, region.column).look_up(region.rows, region.column_end - region.column);
  });
}

}  // namespace tensorgraft
