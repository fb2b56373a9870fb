#pragma once

#include <optional>
#include <vector>

#include "ops/inference.h"

namespace tensorgraft {

// Each function gives the axes that a Reduce node of any version reduces: counted from the front, in rising
// order, and with "all axes" and `noop_with_empty_axes` resolved.

/// Throws Undetermined if the axes or the input's rank are unknown.
Ints reduction_axes(const Inference& in);

/// For a node that is about to run.
Ints reduction_axes(const KernelCall& k);

/// Nothing if the axes are not a constant, if they are out of range, or if the input's rank is unknown.
std::optional<Ints> reduction_axes(const Node& node);

}  // namespace tensorgraft
