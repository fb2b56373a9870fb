#pragma once

#include <cstdint>
#include <unordered_map>

#include "ir/node.h"

namespace tensorgraft {

/// Tells which of two nodes of a block comes first, without a walk from one to the other. A node gets a rank
/// between its neighbours' when it is first asked about.
class NodeOrder {
 public:
  bool precedes(const Node* a, const Node* b);
  /// Must be called for a node that has been moved.
  void forget(const Node* node) { ranks_.erase(node); }

  /// For sorting.
  auto comparer() {
    return [this](const Node* a, const Node* b) { return precedes(a, b); };
  }

 private:
  void give_rank(const Node* node);

  std::unordered_map<const Node*, uint64_t> ranks_;
};

}  // namespace tensorgraft
