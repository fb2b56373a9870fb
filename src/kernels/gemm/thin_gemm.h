#pragma once

#include <cstdint>

#include "kernels/gemm/epilogue.h"

namespace tensorgraft {

/// A product with so few columns that the usual tile would load a float of the left operand for every
/// multiplication or two, and wait for those loads. Here `fold` neighbouring floats of a row are loaded at
/// once. Each column has that many lanes, which are added up at the end.
struct ThinProduct {
  /// The fold for a product whose rows are `taps` pieces of `depth` floats: 2 or 4, or 1 if none will help.
  static int64_t fold_for(int64_t taps, int64_t depth, int64_t columns);
  /// The columns of `b` with their padding.
  static int64_t padded_columns(int64_t columns, int64_t fold);

  /// The epilogue has no scale.
  void multiply(const Epilogue& epilogue) const;

  /// Row i starts at `a + i * a_stride`. Or, if there is a table, it is `taps` pieces laid end to end, and
  /// piece t starts at `table[t * a_stride + i] + table_offset`.
  const float* a = nullptr;
  const float* const* table = nullptr;
  int64_t a_stride = 0;
  int64_t table_offset = 0;
  int64_t taps = 1;
  int64_t depth = 0;  ///< The length of one piece.

  const float* b = nullptr;  ///< [taps * depth / fold, padded columns, fold]
  int64_t fold = 0;

  float* c = nullptr;
  int64_t c_stride = 0;
  int64_t rows = 0;
  int64_t columns = 0;
};

}  // namespace tensorgraft
