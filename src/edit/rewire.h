#pragma once

// Changes what nodes read, and keeps the order, the captures and the types right.

#include <vector>

#include "ir/model.h"
#include "tensorgraft/handles.h"

namespace tensorgraft {

/// The value behind a handle. Throws if it is stale or of another graph.
Value& value_in(const Graph& graph, const ValueRef& value);

/// Throws unless the nodes can read the value: it is in sight of them and is not computed from them.
void check_readable(Model& model, const Value& value, const std::vector<Node*>& readers);

/// Moves nodes so that the value is made before the readers run. Throws as `check_readable`.
void order_behind(Model& model, const Value& value, const std::vector<Node*>& readers);

/// Points input slots at `value`. Throws as `check_readable`, before it changes anything.
void redirect(Model& model, const std::vector<Use>& reads, Value& value);

/// Erases the capture, and those behind it, if nothing reads them any more. Other values stay.
void release(Value* value);

/// Erases a node whose results have no uses, with the captures that only it needed.
void erase_node(Node& node);

}  // namespace tensorgraft
