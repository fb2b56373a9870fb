#pragma once

#include <vector>

#include "ops/window.h"
#include "runtime/lowering.h"

namespace tensorgraft {

/// Float32 filters of shape [groups, outputs, inputs, taps...], with any strides. They may be unaligned.
struct FilterView {
  const std::byte* data;
  Ints shape;
  Ints strides;
};

/// A convolution's filters, packed for channels-last images.
class PackedFilters {
 public:
  /// Where the result goes and what is done to it. The residual lies as the output does.
  struct Output {
    Place place;
    Place bias;
    Place residual;
    Activation activation;
  };

  PackedFilters(const FilterView& filters, WeightStore& store, const Threads& threads);

  /// Emits the convolution of the binder's first input. The output is dense and channels-last.
  void emit(Binder& binder, Window window, const Output& output) const;

 private:
  Epilogue epilogue_of(const Output& output, const Frame& frame) const;
  void emit_depthwise(Binder& binder, Window window, const Output& output) const;
  void emit_pointwise(Binder& binder, const Output& output) const;
  void emit_gathered(Binder& binder, Window window, const Output& output) const;

  int64_t groups_;
  int64_t group_outputs_;
  int64_t group_inputs_;
  const float* depthwise_ = nullptr;    ///< [taps, channels], if each group is one channel.
  std::vector<PackedMatrix> matrices_;  ///< Otherwise [taps * inputs, outputs] for each group.
};

}  // namespace tensorgraft
