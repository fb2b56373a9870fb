#pragma once

#include "ir/block.h"

namespace tensorgraft {

/// Within each block, at every depth, merges equal small constants, nodes that compute the same from the
/// same, and values whose tracked contents are equal. Types must be inferred. Returns the number of nodes
/// erased.
int merge_common_subexpressions(Block& block);

}  // namespace tensorgraft
