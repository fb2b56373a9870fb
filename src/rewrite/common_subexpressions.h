#pragma once

#include <string>

#include "ir/block.h"

namespace tensorgraft {

/// Within each block, at every depth, merges equal small constants, nodes that compute the same from the
/// same, and values whose tracked contents are equal. Types must be inferred. Returns the number of nodes
/// erased.
int merge_common_subexpressions(Block& block);

/// Bytes that are equal for two blocks only if they compute the same, whatever their names and types. The
/// block has no captures.
std::string structure_of(const Block& block);

}  // namespace tensorgraft
