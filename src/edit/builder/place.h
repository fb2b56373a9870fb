#pragma once

// Where a graph's new nodes go, and what they are called. Operators are free functions, so the bodies and
// name scopes that are open are kept here, by graph.

#include <string>

#include "ir/block.h"
#include "tensorgraft/builder.h"

namespace tensorgraft {

/// Until the result is dropped, the graph's new nodes go in `body`.
Builder::Scope open_body(const Graph& graph, Block& body);
Builder::Scope open_name_scope(const Graph& graph, const std::string& name);

/// The body that was opened last, or null.
Block* current_body(const Graph& graph);
/// "encoder/layer_1/": the scopes opened within the current body. Its owner's name has the others.
std::string name_prefix(const Graph& graph);

/// The current body, or failing that the innermost block that holds one of the values.
Block& block_for(const Graph& graph, const Arguments& arguments);

/// The value as `block` reads it. Throws if it is of another graph, or out of sight there.
Value* bring_into(Block& block, const Graph& graph, const ValueRef& value);

}  // namespace tensorgraft
