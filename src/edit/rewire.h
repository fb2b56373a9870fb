#pragma once

// Changes what nodes read, and keeps the order, the captures and the types right.

#include <string>
#include <vector>

#include "ir/model.h"
#include "tensorgraft/handles.h"

namespace tensorgraft {

/// The value behind a handle. Throws if it is stale or of another graph.
Value& value_in(const Graph& graph, const ValueRef& value);

/// Throws unless the nodes can read the value: it is in sight of them and is not computed from them.
void check_readable(const Value& value, const std::vector<Node*>& readers);

/// Moves the readers, and what depends on them, behind the value's producer. Throws as `check_readable`.
void order_behind(const Value& value, const std::vector<Node*>& readers);

/// Points input slots at `value`. Throws as `check_readable`, before it changes anything.
void redirect(const std::vector<Use>& reads, Value& value);

/// Erases the capture, and those behind it, if nothing reads them any more. Other values stay.
void release(Value* value);

/// Erases a node whose results have no uses, with the captures that only it needed.
void erase_node(Node& node);

/// Whether an output or a value other than `except` has the name, in the block or in one that encloses it.
bool is_name_taken(const Block& block, const std::string& name, const Value* except = nullptr);
/// Throws if it is.
void check_name_is_free(const Block& block, const std::string& name, const Value* except = nullptr);
/// `stem`, with a number if that is taken.
std::string free_name(const Block& block, const std::string& stem);

}  // namespace tensorgraft
