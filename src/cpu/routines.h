#pragma once

#include "ops/routines.h"

namespace tensorgraft {

/// What the tuned engine lends to the reference kernels of nodes that have no step.
const Routines& tuned_routines();

}  // namespace tensorgraft
