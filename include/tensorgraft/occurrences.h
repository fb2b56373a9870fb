#pragma once

#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "tensorgraft/handles.h"
#include "tensorgraft/pattern.h"

namespace tensorgraft {

/// A place where a pattern fitted a graph when it was searched. Later edits may make its handles stale.
class Occurrence {
 public:
  using Lookup = std::function<std::optional<ValueRef>(const Pattern&)>;
  Occurrence(NodeRef root, Lookup lookup) : root_(std::move(root)), lookup_(std::move(lookup)) {}

  /// The last node.
  NodeRef root() const { return root_; }
  /// False for a part of an alternative that was not taken.
  bool has(const Pattern& part) const { return lookup_(part).has_value(); }
  /// The value that a part of the pattern matched. Throws unless `has(part)`.
  ValueRef operator[](const Pattern& part) const;

 private:
  NodeRef root_;
  Lookup lookup_;
};

/// One for each node, at any depth, at which the pattern ends. As for a rule, an inner node must have no
/// users outside the pattern unless its part is `shared`.
std::vector<Occurrence> find_occurrences(const Graph& graph, const Pattern& pattern);

}  // namespace tensorgraft
