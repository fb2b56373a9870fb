#pragma once

#include <memory>

#include "ir/block.h"
#include "runtime/step.h"
#include "runtime/weight_store.h"

namespace tensorgraft {

/// A Dense, and a norm along the rows of its result, as one step: the thread that completes some rows
/// normalises them while they are in its cache, and the threads wait for each other once.
struct NormedLayer {
  /// The norm that can run with the node, or null. There is none where products are to be in bfloat16.
  static Node* norm_after(const Node& dense, const WeightStore& store);

  /// The step packs the weight. It reads `operands()`, and makes `results()`.
  std::unique_ptr<Step> lower(WeightStore& store, const Threads& threads) const;
  Values operands() const;
  /// The norm's, and then the Dense's if anything else reads that.
  Values results() const;

  Node* dense;
  Node* norm;
};

}  // namespace tensorgraft
