#pragma once

#include "cpu/conv/packed_filters.h"

namespace tensorgraft {

/// The filters of a 3x3 convolution with one group and no stride, in Winograd's form. They take
/// four times the memory and a quarter of the multiplications. The plain filters are kept too, for the tiles
/// whose range would let one window's rounding, NaN or infinity spoil another.
class WinogradFilters {
 public:
  /// Whether the node is such a convolution, on images large enough to repay reading the larger filters.
  static bool suits(const FilterView& filters, const Lowering& lowering);
  /// The same for filters that are not constant, whose transform must be repaid too.
  static bool suits(const FilterView& filters, const Window& window, int64_t images);

  WinogradFilters(const FilterView& filters, WeightStore& store, const Threads& threads);
  /// Emits the transform of filters that are not constant.
  WinogradFilters(const FilterView& filters, Binder& binder);

  /// As `PackedFilters::emit`.
  void emit(Binder& binder, const Window& window, const PackedFilters::Output& output) const;

 private:
  /// The floats from one plane of the filters to the next.
  int64_t filter_stride() const;
  PackedMatrix plain_matrix(const float* floats) const { return {floats, 9 * inputs_, outputs_}; }
  void transform(const PackedMatrix& filters, float* planes, const Threads& threads) const;

  int64_t inputs_;
  int64_t outputs_;
  PackedFilters plain_;
  /// None if the filters are constant and turn out not to suit the method.
  PackedFloats planes_;
  /// As `survey_filters` gives them; or NaNs, which no tile passes with, if it turns the filters down.
  PackedFloats gains_;
};

}  // namespace tensorgraft
