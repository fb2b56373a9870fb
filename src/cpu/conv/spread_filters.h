#pragma once

#include "cpu/conv/packed_filters.h"

namespace tensorgraft {

/// The constant filters of a transposed convolution with one group, as one matrix of [inputs, taps *
/// outputs]. An input pixel's product with that is spread over the outputs that its taps reach. However few
/// the outputs and whatever the strides, the product is wide, and no padding is multiplied.
class SpreadFilters {
 public:
  /// Whether the node is such a ConvTranspose, with enough inputs to make the spreading a small part of it.
  static bool suits(const Node& node);

  explicit SpreadFilters(const Lowering& lowering);

  /// Emits the convolution of the binder's first input, with its third for a bias.
  void emit(Binder& binder, const Activation& activation) const;

 private:
  struct Bound;

  Call call_;
  Ints shape_;
  PackedFilters matrix_;
};

}  // namespace tensorgraft
