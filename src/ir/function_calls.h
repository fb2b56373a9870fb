#pragma once

// What it takes to make a copy of a function's body stand for one call.

#include "ir/model.h"

namespace tensorgraft {

/// Gives a node of the copy the call's attributes, or the function's defaults, where it refers to those.
void resolve_attributes(Node& node, const Node& call, const Function& function);

/// Erases an input of the copy, and makes each of its readers leave that input out.
void leave_out(Value* value);

/// How many bodies the node lies in.
int depth_of(const Node& node);

}  // namespace tensorgraft
