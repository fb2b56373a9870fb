#pragma once

#include <memory>
#include <unordered_map>

#include "ir/model.h"

namespace tensorgraft {

/// From each value of a source block to the value that stands for it in the copy.
using ValueMap = std::unordered_map<const Value*, Value*>;

/// Copies a node with its bodies into `to`, ahead of `before` or else at the end. `map` must hold the
/// node's operands, and gains its results.
Node* copy_node(const Node& node, Block& to, ValueMap& map, Node* before = nullptr);

/// Copies the constants and nodes of `from`. `map` must hold its inputs and captures.
void copy_nodes(const Block& from, Block& to, ValueMap& map, Node* before = nullptr);

/// Fills the empty block `to` with a copy of `from`. `map` must hold the values that `from` captures.
void copy_block(const Block& from, Block& to, ValueMap& map);

/// Adds a copy of the function to a model.
void copy_function(const Function& function, Model& to);

/// A deep copy that shares the weights. It locks the model, so the copy is of one moment.
std::unique_ptr<Model> clone(const Model& model);

}  // namespace tensorgraft
