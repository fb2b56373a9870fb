#pragma once

#include <vector>

#include "runtime/packed_filters.h"

namespace tensorgraft {

/// The filters of a 3x3 convolution with one group and no stride or dilation, in Winograd's form. They take
/// four times the memory and a quarter of the multiplications. Rounding errors are about 1e-6 of the largest
/// values nearby, and an infinity or NaN reaches the whole of each 4x4 output tile that reads it.
class WinogradFilters {
 public:
  /// Whether the node is such a convolution, on images large enough to repay reading the larger filters.
  static bool suits(const FilterView& filters, const Lowering& lowering);

  WinogradFilters(const FilterView& filters, WeightStore& store, const Threads& threads);

  /// As `PackedFilters::emit`.
  void emit(Binder& binder, const Window& window, const PackedFilters::Output& output) const;

 private:
  int64_t inputs_;
  int64_t outputs_;
  std::vector<PackedMatrix> planes_;
};

}  // namespace tensorgraft
