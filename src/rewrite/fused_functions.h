#pragma once

// A saved model defines each fused operator by functions of standard operators, so any runtime can run it.

#include <memory>

#include "ir/model.h"

namespace tensorgraft {

/// The function that computes this node of the `tensorgraft` domain, under `opset`. It has the node's
/// attributes built in, and so stands only for nodes that expand alike. Throws if it cannot be written.
std::unique_ptr<Function> define_fused(const Node& node, int opset);

/// Replaces the model's definitions of fused operators by one overload for each form that occurs, and points
/// the nodes at them. Types must be inferred.
void define_fused_operators(Model& model, int opset);

}  // namespace tensorgraft
