#pragma once

#include <memory>
#include <vector>

#include "ir/block.h"
#include "runtime/step.h"
#include "runtime/weight_store.h"

namespace tensorgraft {

/// A two-dimensional depthwise FusedConv with the one before it, the one after it, or both. Each reads the
/// one before and is its only reader, and only the last may have a residual.
struct SeparableBlock {
  static constexpr size_t kBias = 2;
  static constexpr size_t kResidual = 3;
  static constexpr size_t kInputs = 4;

  /// Those that there are, in order.
  std::vector<Node*> nodes() const;
  /// What the step reads: `kInputs` for each node, with null for an image that it makes itself.
  Values operands() const;

  Node* widening = nullptr;  ///< Pointwise, or a first layer as `PlanarLines` takes it.
  Node* depthwise = nullptr;
  Node* narrowing = nullptr;  ///< Pointwise.
  bool is_first_layer = false;
};

/// A step that takes a few lines at a time through the whole block, so that the wide images between the nodes
/// never leave the cache. It packs the filters of each node.
std::unique_ptr<Step> lower_separable(const SeparableBlock& block, WeightStore& store,
                                      const Threads& threads);

}  // namespace tensorgraft
