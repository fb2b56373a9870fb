#pragma once

// How values and nodes of nested bodies relate. Users never see a capture, only the value behind it.

#include <string>
#include <unordered_set>
#include <vector>

#include "core/function_ref.h"
#include "ir/block.h"

namespace tensorgraft {

using NodeSet = std::unordered_set<Node*>;

/// The value that a capture stands for, through any number of bodies. Any other value is its own origin.
Value& origin_of(Value& value);

/// Whether `inner` is `outer` or lies in one of its nodes, at any depth.
bool encloses(const Block& outer, const Block& inner);

/// The node of `block` that is `node` or has it in a body; null if there is none.
Node* ancestor_in(const Block& block, Node& node);

/// The input slots that read the value, at any depth. Outputs are the slots of return nodes.
std::vector<Use> reads_of(const Value& value);

/// Visits the inputs, constants and results of a block and of the bodies in it.
void for_each_value(const Block& block, FunctionRef<void(Value&)> visit);

/// Visits a block, and then the bodies in it at every depth.
void for_each_block(Block& block, FunctionRef<void(Block&)> visit);

/// The weight of a constant or of a Constant node's result; otherwise null.
WeightPtr weight_behind(Value& value);

/// "'x'", or for a value without a name where it comes from.
std::string quoted(const Value& value);

}  // namespace tensorgraft
