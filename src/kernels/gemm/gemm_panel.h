#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/gemm/epilogue.h"
#include "kernels/gemm/panel_regions.h"

namespace tensorgraft {

/// The columns of a panel of the right operand, under the SIMD target in use.
int64_t panel_width();

/// Some rows of the left operand times one panel of the right.
struct PanelProduct {
  /// Row i starts at `a + i * a_stride`. Or, if there is a table, it is `taps` pieces laid end to end, and
  /// piece t starts at `table[t * a_stride + i] + table_offset`.
  const float* a = nullptr;
  const float* const* table = nullptr;
  int64_t a_stride = 0;
  int64_t table_offset = 0;
  int64_t taps = 1;
  int64_t depth = 0;  ///< The length of one piece.

  /// Each row of the panel is readable up to `panel_width()`, whatever `columns` is.
  const float* b = nullptr;
  int64_t b_stride = 0;
  /// The panel that comes next, to be fetched into the cache meanwhile; may be null.
  const float* next_b = nullptr;

  float* c = nullptr;
  int64_t c_stride = 0;
  int64_t rows = 0;
  int64_t columns = 0;
  bool accumulate = false;  ///< Whether the sum starts from what `c` holds.
  Epilogue epilogue;
  bool is_gated = false;  ///< Whether the residual is a factor and not an addend.
};

void multiply_panel(const PanelProduct& product);

/// At most `kTileRows` rows times whole panels that are packed end to end. It has no epilogue.
struct StreamedProduct {
  const float* a;
  int64_t a_stride;
  int64_t rows;
  int64_t depth;
  const float* b;
  int64_t panels;
  float* c;
  int64_t c_stride;
  bool skips_zeros = false;  ///< As in SiblingProduct.
};

/// Runs at the speed of memory, by reading several places at once.
void multiply_streamed(const StreamedProduct& product);

/// Copies `depth` rows of `columns` floats, which may be unaligned, to rows of `panel_width()` that are
/// padded with zeros. Strides are in floats.
void pack_panel(const std::byte* from, int64_t row_stride, int64_t column_stride, int64_t depth,
                int64_t columns, float* to);

}  // namespace tensorgraft
