#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "core/threads/threads.h"
#include "kernels/low_precision/byte_dots.h"
#include "kernels/low_precision/row_grid.h"
#include "kernels/low_precision/sum_epilogue.h"

namespace tensorgraft {

/// A dense matrix of int8 or uint8.
struct ByteMatrix {
  const uint8_t* data = nullptr;
  bool is_signed = false;
  int64_t rows = 0;
  int64_t columns = 0;
  bool is_column_major = false;
  /// The equal parts of a column, each of which meets one piece of a row of the left operand.
  int64_t pieces = 1;
};

/// The right operand of an integer product, as int8 in panels of `integer_panel_width()` columns. Each piece
/// is padded with zeros to a multiple of four rows.
class PackedByteMatrix {
 public:
  PackedByteMatrix() = default;
  /// Packs into `memory`, of `bytes_needed`, or if that is null into memory of its own.
  explicit PackedByteMatrix(const ByteMatrix& matrix, const Threads& threads = Threads(),
                            std::byte* memory = nullptr);

  static int64_t bytes_needed(const ByteMatrix& matrix);

  int64_t depth() const { return pieces_ * piece_; }
  int64_t columns() const { return columns_; }
  int64_t piece() const { return piece_; }
  int64_t padded_piece() const { return round_up(piece_, 4); }
  bool was_signed() const { return was_signed_; }
  const int8_t* panel(int64_t column) const { return data_ + column * pieces_ * padded_piece(); }
  /// Null unless the bytes are multiplied in pairs.
  const PanelExcess* excess(int64_t column) const;
  /// Padded to whole panels.
  const int32_t* column_sums() const { return column_sums_.data(); }

 private:
  std::shared_ptr<std::byte> owned_;
  const int8_t* data_ = nullptr;
  std::vector<int32_t> column_sums_;
  std::vector<PanelExcess> excess_;
  int64_t pieces_ = 0;
  int64_t piece_ = 0;
  int64_t columns_ = 0;
  bool was_signed_ = false;
};

/// The sums of (a - a_zero[row]) * (b - b_zero[column]), plus sum_bias[column]. They are exact, and wrap as
/// int32. A zero point has the signedness of its matrix.
struct IntegerProduct {
  const uint8_t* a = nullptr;
  bool is_a_signed = false;
  PerLine<uint8_t> a_zero;
  PerLine<uint8_t> b_zero;
  const int32_t* sum_bias = nullptr;
  SumEpilogue epilogue;
};

/// Uses `thread_scratch`.
void integer_gemm(const IntegerProduct& product, const RowGrid& rows, const PackedByteMatrix& b,
                  const Threads& threads = Threads());

}  // namespace tensorgraft
