#pragma once

#include <cstddef>
#include <cstdint>

#include "core/threads.h"
#include "kernels/gemm.h"
#include "kernels/row_grid.h"
#include "kernels/sum_epilogue.h"

namespace tensorgraft {

/// Whether the CPU multiplies bfloat16. Nothing else in this file may be used unless it does.
bool has_bfloat16_dots();

/// The right operand of a product, rounded to bfloat16, in panels whose rows are interleaved in twos.
class PackedBFloat16Matrix {
 public:
  /// Packs a matrix with an even number of rows into the caller's memory, of `bytes_needed`.
  PackedBFloat16Matrix(const MatrixView& matrix, std::byte* memory, const Threads& threads = Threads());

  static int64_t bytes_needed(const MatrixView& matrix);

  int64_t depth() const { return depth_; }
  int64_t columns() const { return columns_; }
  const std::byte* panel(int64_t column) const { return data_ + column * depth_ * 2; }

 private:
  const std::byte* data_;
  int64_t depth_;
  int64_t columns_;
};

/// Sums in float32. Each piece of a row of `a` has an even number of elements. The epilogue has no codings.
void bfloat16_gemm(const uint16_t* a, const RowGrid& rows, const PackedBFloat16Matrix& b,
                   const SumEpilogue& epilogue, const Threads& threads = Threads());

}  // namespace tensorgraft
