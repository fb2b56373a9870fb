#pragma once

#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "ir/block.h"
#include "runtime/loop_body.h"
#include "runtime/step.h"

namespace tensorgraft {

/// The groups of a block's float32 elementwise nodes that each run as one step. Within a group every value
/// has the same shape, and only the last is read from outside.
class ElementwiseChains {
 public:
  struct Chain {
    Values leaves;  ///< What the step reads.
    std::unique_ptr<Step> step;
  };

  ElementwiseChains(const Block& block, const LoopBody& loop);

  /// Whether a later node's step does this node's work.
  bool is_inside_a_chain(const Node& node) const;

  /// The chain, perhaps of this node alone, whose result is the node's.
  std::optional<Chain> ending_at(const Node& node) const;

 private:
  std::unordered_map<const Node*, const Node*> last_of_;
  /// For each chain's last node, its members from last to first.
  std::unordered_map<const Node*, std::vector<const Node*>> members_;
};

}  // namespace tensorgraft
