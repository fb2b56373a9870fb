#pragma once

#include <unordered_map>

#include "runtime/backend.h"

namespace tensorgraft {

/// Which back end gets which node.
class Placement {
 public:
  explicit Placement(const Backends& backends) : backends_(&backends) {}

  const Backends& backends() const { return *backends_; }

  /// The first that takes the node, or the one that made it if it is a Group; null if there is none.
  Backend* backend_of(const Node& node) const;

  /// That back end's memory, or the host's. A State lies in that of the node that extends it.
  const MemorySpace& memory_of(const Node& node) const;

  /// Whether a back end may run the two nodes as one step: both are its own, and if they are in a Loop's
  /// body, both or neither give the same on every trip.
  bool may_join(const Backend& backend, const Node& a, const Node& b);

  /// The node's step, and the back end that gave it: null for a view, which runs where its input lies.
  std::pair<Lowered, const Backend*> lower(const Node& node, const Threads& threads) const;

 private:
  bool is_invariant(const Node& node);

  const Backends* backends_;
  std::unordered_map<const Node*, bool> is_invariant_;
};

}  // namespace tensorgraft
