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

/// What becomes of the sums of a product in lower precision. With
/// x = sum * (scale * column_scale[column]) * row_scale[row] + bias[column], the result is
/// activation(rounded(x) + residual[row, column]) * factor[column]. The scales of the codings are positive.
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
  /// Null stands for ones in these two.
  const float* row_scale = nullptr;
  const float* factor = nullptr;
  /// What `look_up` turns each of the 256 codes into, or null.
  const uint8_t* table = nullptr;

  int64_t out_bytes() const { return coding ? 1 : 4; }
  int64_t residual_bytes() const { return residual_coding ? 1 : 4; }

  /// The epilogue of the part of the result that starts at this row and column.
  SumEpilogue at(int64_t row, int64_t column) const;
  /// Asks for the first cache lines that these rows of a panel will read and write.
  void fetch(int64_t rows, int64_t columns) const;
  /// The last step, for a part of the result that is otherwise finished.
  void look_up(int64_t rows, int64_t columns) const;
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

/// The commonest epilogue, which x86's tiles apply to sums that are still in registers:
/// clamp(round(sum * scales[column] + biases[column]) + zero, lowest[column], highest[column]), as uint8.
/// What is rounded is known to fit in int32.
struct PlainCodes {
  const float* scales;
  const float* biases;
  int16_t zero;
  const uint8_t* lowest;
  const uint8_t* highest;
  uint8_t* out;
  int64_t stride;
};

/// An epilogue with its factors worked out for one panel, to finish many blocks of rows.
struct PanelEpilogue {
  PanelEpilogue(const SumEpilogue& epilogue, int64_t columns, bool are_floats = false);

  /// Writes the results of a SumBlock that starts at this row, and spoils its sums.
  void finish(void* sums, int64_t row, int64_t rows) const { finish_block(*this, sums, row, rows); }
  void fetch(int64_t row, int64_t rows) const;
  /// Nothing unless it is of that kind. It points into this.
  std::optional<PlainCodes> plain_codes() const;

  SumEpilogue e;
  int64_t columns;
  bool are_floats;

  // The rest is the leaf loop's. Each division by a scale is folded into the factors that come before it.
  void (*finish_block)(const PanelEpilogue&, void* sums, int64_t row, int64_t rows);
  alignas(64) float scales[SumBlock::kMostColumns];
  alignas(64) float biases[SumBlock::kMostColumns];
  alignas(64) float factors[SumBlock::kMostColumns];
  alignas(64) float lows[SumBlock::kMostColumns];
  alignas(64) float highs[SumBlock::kMostColumns];
  uint8_t lowest_codes[SumBlock::kMostColumns];
  uint8_t highest_codes[SumBlock::kMostColumns];
  bool is_plain = false;
  float from_rounded, from_residual, residual_offset;
};

/// The same for a single block.
void finish_sums(const SumBlock& block, const SumEpilogue& epilogue);

}  // namespace tensorgraft
