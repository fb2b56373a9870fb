#pragma once

#include "ir/block.h"

namespace tensorgraft {

/// Replaces each of ONNX's random operators, at any depth, by nodes that give the same types and always the
/// same numbers, so that two runs can be compared. The block is inferred.
void stand_in_for_random(Block& block);

}  // namespace tensorgraft
