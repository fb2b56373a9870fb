#pragma once

#include <unordered_map>
#include <unordered_set>

#include "runtime/loop_body.h"
#include "runtime/separable_step.h"

namespace tensorgraft {

/// The depthwise convolutions of a block that run as one step with their neighbours.
class SeparableBlocks {
 public:
  SeparableBlocks(const Block& block, const LoopBody& loop);

  /// Whether a later node's step does this node's work.
  bool is_inside_a_block(const Node& node) const {
    return members_.contains(&node) && !by_last_.contains(&node);
  }

  /// The block whose result is the node's, or null.
  const SeparableBlock* ending_at(const Node& node) const;

 private:
  std::unordered_set<const Node*> members_;
  std::unordered_map<const Node*, SeparableBlock> by_last_;
};

}  // namespace tensorgraft
