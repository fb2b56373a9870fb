#pragma once

#include "ir/model.h"

namespace tensorgraft {

/// Replaces each call of a model-local function by the function's nodes, at every depth, and drops the
/// functions. A function that has the name of one of our own fused operators is only that operator's
/// definition for other runtimes, so those calls stay. Throws if a function calls itself.
void inline_functions(Model& model);

}  // namespace tensorgraft
