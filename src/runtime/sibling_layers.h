#pragma once

#include <memory>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "ir/block.h"
#include "runtime/step.h"
#include "runtime/weight_store.h"

namespace tensorgraft {

/// The Dense nodes of a block that read the same value and run as one step, as attention's three projections
/// do. Their weights are not joined, so one that other nodes share is still packed once.
class SiblingLayers {
 public:
  using Group = std::vector<Node*>;

  /// Finds none if the store narrows its weights, as their step is float32.
  SiblingLayers(const Block& block, const WeightStore& store);

  /// Whether an earlier node's step does this node's work.
  bool follows(const Node& node) const { return followers_.contains(&node); }

  /// The group, of two or more, whose first node this is; or null.
  const Group* led_by(const Node& node) const;

  /// The step packs each weight. It reads `operands_of(group)`, and has a result for each node.
  static std::unique_ptr<Step> lower(const Group& group, WeightStore& store, const Threads& threads);
  static Values operands_of(const Group& group);
  static Values results_of(const Group& group);

 private:
  std::unordered_set<const Node*> followers_;
  std::unordered_map<const Node*, Group> by_first_;
};

}  // namespace tensorgraft
