#pragma once

#include <span>
#include <vector>

#include "ir/block.h"

namespace tensorgraft {

class Inference;

/// Sets the types of a node's results from those of its operands, and those in its bodies. Throws, without
/// the node's path, if the operator is unknown or refuses its inputs.
void infer_node(Node& node);

/// Infers every value of a block from the types of its inputs and constants. A node that cannot be
/// inferred gets unknown types and no error: it may lie on a path that never runs, and will say what is
/// wrong if it does.
void infer_types(Block& block);

/// For the `infer` of an operator with a body: the types of the body's outputs, given those of its inputs.
/// While compiling, the body's values keep the types of the last call. Before a run it throws Undetermined,
/// as bodies are shared between runs and their kernels find the types themselves.
std::vector<Type> infer_body(Inference& in, Block& body, std::span<const Type> inputs);

}  // namespace tensorgraft
