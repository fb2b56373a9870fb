#pragma once

#include "ir/block.h"

namespace tensorgraft {

/// Checks the structure at every depth: links, use lists, captures, and that each value is made before it
/// is read. Throws at the first fault. It knows nothing of operators or types.
void validate(const Block& block);

/// Throws if the rank, or the product of the sizes that are known, is over its limit.
void check_limits(const Type& type);

/// Puts the block's own nodes in an order in which they can run; one that is already so stays as it is.
/// If there is a cycle, it throws with the nodes on it and changes nothing.
void sort_topologically(Block& block);

}  // namespace tensorgraft
