#pragma once

#include "ir/block.h"

namespace tensorgraft {

/// Whether none of the node's results is used.
bool is_dead(const Node& node);

/// Erases the nodes, constants and captures that no output needs, at every depth. Inputs stay. Returns the
/// number of nodes erased.
int remove_dead_code(Block& block);

}  // namespace tensorgraft
