#pragma once

#include "ir/node.h"

namespace tensorgraft {

/// Whether `value`, of the node's block, exists when the node runs.
bool precedes(const Value& value, const Node& node);

}  // namespace tensorgraft
