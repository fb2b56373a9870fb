#pragma once

#include "cpu/lowering.h"

namespace tensorgraft {

/// A two-dimensional depthwise FusedConv with the one before it, the one after it, or both. Each reads the
/// one before and is its only reader, and only the last may have a residual.
struct SeparableBlock {
  static constexpr size_t kBias = 2;
  static constexpr size_t kResidual = 3;
  /// The step reads so many inputs for each node, with null for an image that it makes itself.
  static constexpr size_t kInputs = 4;

  Node* widening = nullptr;  ///< Pointwise, or a first layer as `PlanarLines` takes it.
  Node* depthwise = nullptr;
  Node* narrowing = nullptr;  ///< Pointwise.
  bool is_first_layer = false;
};

/// It packs the filters of each node. `group` is the Group that holds them.
std::unique_ptr<Step> separable_step(const SeparableBlock& block, const Lowering& group);

}  // namespace tensorgraft
