#pragma once

#include <unordered_set>
#include <vector>

#include "ir/block.h"

namespace tensorgraft {

struct LoopCache;

/// What the trips of a Loop have in common, found from the inferred types of its body. For a block that is
/// not a Loop's body, nothing is invariant and nothing grows.
class LoopBody {
 public:
  /// Moves the invariant nodes to the front of the block. The caches count as keeping their sizes.
  LoopBody(Block& block, const std::vector<LoopCache>& caches);

  /// Whether the node gives the same results on every trip, so that only the first need run it.
  bool is_invariant(const Node& node) const { return invariant_.contains(&node); }

  /// The same for a node of a Loop's body, given the answer for those that it reads from.
  static bool repeats(const Node& node, FunctionRef<bool(const Node&)> is_invariant);

  /// Whether the node reads or makes a value that shares a changing size with a carried one. It is a guess: a
  /// wrong answer costs only time.
  bool changes_size(const Node& node) const;

  /// If the node can extend a carried value in place into its successor, the number of that value
  /// among the carried ones; otherwise -1.
  int extended_state(const Node& node) const;

  /// A Loop's own inputs, and its body's, start with the trip count and the condition.
  static constexpr int kControls = 2;

 private:
  void find_growing_sizes(const std::vector<LoopCache>& caches);
  bool grows(const Value* value) const;

  const Block* block_;
  bool is_loop_;
  std::unordered_set<const Node*> invariant_;
  Dims growing_sizes_;
};

}  // namespace tensorgraft
