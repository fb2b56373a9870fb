#pragma once

#include "ir/block.h"

namespace tensorgraft {

/// As `remove_dead_code`, but it also takes out the states and scan outputs of a Loop, and the outputs of an
/// If, on which no output depends. Returns the number of nodes erased, with those in erased bodies.
size_t prune(Block& block);

}  // namespace tensorgraft
