#pragma once

#include <cstdint>
#include <optional>

#include "core/activation.h"
#include "kernels/low_precision/quantise_math.h"

namespace tensorgraft {

/// A value for each row or column, or one for all of them.
template <class T>
struct PerLine {
  const T* data = nullptr;  ///< Null stands for zeros.
  bool repeated = true;

  T operator[](int64_t line) const { return data == nullptr ? 0 : data[repeated ? 0 : line]; }
  PerLine from(int64_t line) const { return {data == nullptr || repeated ? data : data + line, repeated}; }
};

/// What becomes of the sums of a product in lower precision:
/// activation(rounded(sum * (scale * column_scale[column]) + bias[column]) + residual[row, column]).
/// The scales of the codings are positive.
struct SumEpilogue {
  /// Floats, unless one of the next two says otherwise. It may be the residual.
  void* out = nullptr;
  int64_t stride = 0;
  /// Whether the sums themselves are the result, and all that follows is ignored.
  bool keeps_sums = false;
  std::optional<ByteCoding> coding;

  float scale = 1;
  PerLine<float> column_scale;  ///< Here null stands for ones.
  const float* bias = nullptr;
  /// Rounds to the nearest value that these codes have.
  std::optional<ByteCoding> rounding;
  /// Floats, or codes if it has a coding.
  const void* residual = nullptr;
  int64_t residual_stride = 0;
  std::optional<ByteCoding> residual_coding;
  /// Whether the residual is a factor and not an addend. There are then no codings.
  bool is_gated = false;
  Activation activation;

  /// The epilogue of the part of the result that starts at this row and column.
  SumEpilogue at(int64_t row, int64_t column) const;
  /// Asks for the first cache lines that these rows of a panel will read and write.
  void fetch(int64_t rows, int64_t columns) const;
};

/// Sums that wait in the first-level cache, in aligned rows of `integer_panel_width()`.
struct SumBlock {
  static constexpr int64_t kMostRows = 32;
  static constexpr int64_t kMostColumns = 64;

  void* sums = nullptr;
  bool are_floats = false;  ///< Otherwise they are int32.
  int64_t rows = 0;
  int64_t columns = 0;
};

/// Writes the block's results, and spoils its sums.
void finish_sums(const SumBlock& block, const SumEpilogue& epilogue);

}  // namespace tensorgraft
