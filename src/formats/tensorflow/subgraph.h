#pragma once

// The parts of a graph that one node runs: a function of the library, or the inside of a loop's frame.

#include <memory>

#include "formats/tensorflow/graph_def.h"

namespace tensorgraft::tensorflow {

struct Subgraph {
  /// Each argument is a Placeholder among them. Loops are While nodes, as `with_loops` leaves them.
  std::shared_ptr<const std::vector<NodeDef>> nodes;
  std::vector<std::string_view> arguments;
  std::vector<TensorName> results;
  /// Nodes that run though no result may need them.
  std::vector<std::string_view> effects;

  /// For each result, whether it is the argument at its own position, handed on unchanged.
  std::vector<bool> unchanged_arguments() const;
};

/// Both take the loop's variables. Arguments beyond the body's results stay the same on every trip.
struct WhileLoop {
  Subgraph condition;
  Subgraph body;
};

/// Throws if the library lacks it.
Subgraph function_named(const GraphDef& graph, std::string_view name);

/// Replaces the nodes of each outermost frame, from its Enter nodes on, by one While node that has a `loop`.
/// Its Exit nodes become Identities of that node's results. A frame that is no whole loop stays as it is.
std::vector<NodeDef> with_loops(std::vector<NodeDef> nodes, int depth = 0);

}  // namespace tensorgraft::tensorflow
