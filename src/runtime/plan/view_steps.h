#pragma once

#include "runtime/plan/step.h"

namespace tensorgraft {

/// The step of an operator that only changes how memory is read, as Transpose, Slice and Reshape do; or null.
/// It serves in any memory.
std::unique_ptr<Step> view_step(const Call& call);

}  // namespace tensorgraft
