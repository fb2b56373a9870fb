#pragma once

#include <cstddef>
#include <cstdint>

#include "core/function_ref.h"
#include "core/threads/threads.h"
#include "kernels/blocks/block_gemm.h"
#include "kernels/blocks/rounded_tiles.h"

namespace tensorgraft {

/// A BlockMatrix and its bias, packed for products with rows that are rounded to 8 bits. It takes no more
/// memory than the file does, but for padding.
class CodeMatrix {
 public:
  /// Whether integer sums can serve: the codes have 4 or 8 bits, each zero point is a code, and no scale is
  /// huge or not finite.
  static bool suits(const BlockMatrix& matrix);

  CodeMatrix() = default;
  /// `bias` may be null. `reserve` gives zeroed and aligned memory, which must outlive this.
  CodeMatrix(const BlockMatrix& matrix, const float* bias, FunctionRef<std::byte*(size_t)> reserve,
             const Threads& threads = Threads());

  int64_t depth() const { return depth_; }
  int64_t columns() const { return columns_; }
  /// How many values of a row are rounded together.
  int64_t group_size() const { return first_.group_size; }

  /// The panel that starts at `column`.
  CodePanel panel(int64_t column) const {
    CodePanel panel = first_;
    panel.codes += column * code_bytes_;
    panel.scales += column * scale_bytes_;
    if (panel.zero_points != nullptr) panel.zero_points += column * blocks_;
    if (has_bias_) panel.bias += column;
    return panel;
  }

 private:
  void pack_panel(const BlockMatrix& matrix, int64_t column, const RoundedTiles& tiles) const;

  CodePanel first_;
  int64_t depth_ = 0;
  int64_t columns_ = 0;
  // These three are for one column.
  int64_t blocks_ = 0;
  int64_t code_bytes_ = 0;
  int64_t scale_bytes_ = 0;
  bool has_bias_ = false;
};

}  // namespace tensorgraft
