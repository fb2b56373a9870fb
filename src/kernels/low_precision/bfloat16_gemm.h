#pragma once

#include <cstddef>
#include <cstdint>

#include "core/threads/threads.h"
#include "kernels/gemm/gemm.h"
#include "kernels/low_precision/row_grid.h"
#include "kernels/low_precision/sum_epilogue.h"

namespace tensorgraft {

/// Whether the CPU multiplies bfloat16. Nothing else in this file may be used unless it does.
bool has_bfloat16_dots();

/// The right operand of a product, rounded to bfloat16, in panels whose rows are interleaved in twos.
class PackedBFloat16Matrix {
 public:
  /// Packs into the caller's memory, of `bytes_needed`. One of the matrix's strides is 1.
  PackedBFloat16Matrix(const MatrixView& matrix, std::byte* memory, const Threads& threads = Threads());

  static int64_t bytes_needed(const MatrixView& matrix);

  int64_t depth() const { return depth_; }
  int64_t columns() const { return columns_; }
  /// With the zeros that fill the last step.
  int64_t column_bytes() const { return column_bytes_; }
  const std::byte* panel(int64_t column) const { return data_ + column * column_bytes_; }

 private:
  const std::byte* data_;
  int64_t depth_;
  int64_t columns_;
  int64_t column_bytes_;
};

/// Sums are in float32.
struct BFloat16Product {
  const void* a = nullptr;
  /// Whether `a` is yet to be rounded. Each task then rounds the rows that it reads.
  bool is_a_float32 = false;
  /// Whether the epilogue's `out` is bfloat16. It has no codings.
  bool is_out_narrow = false;
  SumEpilogue epilogue;
};

/// Uses `thread_scratch`.
void bfloat16_gemm(const BFloat16Product& product, const RowGrid& rows, const PackedBFloat16Matrix& b,
                   const Threads& threads = Threads());

}  // namespace tensorgraft
