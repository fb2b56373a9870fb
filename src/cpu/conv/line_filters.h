#pragma once

#include "cpu/conv/line_tiling.h"
#include "cpu/conv/packed_filters.h"

namespace tensorgraft {

/// Constant filters of one group, in the form for Winograd's method along one axis. It halves the
/// multiplications of any kernel that has three or more taps there, and no stride. The plain filters are kept
/// too: for inputs too small to repay it, and for tiles whose range would let one window spoil another.
class LineFilters {
 public:
  static bool suits(const FilterView& filters, const Lowering& lowering);

  LineFilters(const FilterView& filters, const Lowering& lowering);

  /// As `PackedFilters::emit`.
  void emit(Binder& binder, const Window& window, const PackedFilters::Output& output) const;

 private:
  class Task;

  void transform(IntSpan kernel, float* planes, const Threads& threads) const;

  int64_t inputs_;
  int64_t outputs_;
  size_t axis_;
  PackedFilters plain_;
  int64_t plane_floats_ = 0;
  /// Filters for each point, that lie as the plain ones do. Null if those turn out not to suit the method.
  const float* planes_ = nullptr;
  const float* gains_ = nullptr;  ///< As `survey_filters` gives them.
};

}  // namespace tensorgraft
