#pragma once

// Finds what a graph asserts. An Assert gives no result, and runs because other nodes wait for it.

#include <unordered_map>

#include "core/function_ref.h"
#include "formats/tensorflow/graph_def.h"

namespace tensorgraft::tensorflow {

using NodesByName = std::unordered_map<std::string_view, const NodeDef*>;

struct Assertion {
  /// A bool that has a given value.
  struct Term {
    TensorName tensor;
    bool value;
  };

  const NodeDef* node;
  /// It fails if all of these hold: its condition is false, and the branches that lead to it are taken.
  std::vector<Term> failure;
  /// The Const nodes among the data that it would print.
  std::vector<NodeDef> printed;
};

struct Checks {
  std::vector<Assertion> assertions;
  /// Nodes that have to be translated, though their results may not be needed: CheckNumerics, EnsureShape,
  /// and calls and loops that have a check.
  std::vector<const NodeDef*> nodes;
};

/// The checks that TensorFlow would run in order to run `roots`, among the `listed` nodes. It runs no node
/// that `is_fed`.
Checks find_checks(const GraphDef& graph, const std::vector<NodeDef>& listed, const NodesByName& nodes,
                   std::vector<std::string_view> roots, FunctionRef<bool(const TensorName&)> is_fed);

}  // namespace tensorgraft::tensorflow
