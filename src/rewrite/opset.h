#pragma once

// Rules and expansions write nodes of the newest operator set, and a file has one older set for all its
// nodes.

#include "ir/block.h"
#include "ops/op.h"

namespace tensorgraft {

/// Which of ONNX's operators a rule may leave in the graph.
struct OpsetLimit {
  /// The version that the graph will be saved under; 0 if it will only be run.
  int version = 0;
  /// Lets an activation that the version lacks stand for now, for a fused operator to take in.
  bool defers_activations = false;
};

/// Restates a newer node, in place, so that it means the same under `opset`. That may add nodes ahead of it.
/// An activation that the version lacks is spelled out. Throws if there is no such form.
void lower_to_opset(Node& node, int opset);

/// The same for every node, at every depth.
void lower_to_opset(Block& block, int opset);

/// Lowers a node that a rule has emitted, unless that would undo the rule. Throws if the limit forbids it.
void fit_to_limit(Node& node, const OpsetLimit& limit);

}  // namespace tensorgraft
