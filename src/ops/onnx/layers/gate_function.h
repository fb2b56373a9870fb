#pragma once

#include <vector>

#include "core/activation.h"
#include "ops/call.h"

namespace tensorgraft {

/// A recurrent operator's `activations`, with their parameters, for one direction after the other. `defaults`
/// are those of one direction.
std::vector<Activation> gate_functions(const Call& call, std::span<const Activation::Kind> defaults,
                                       int64_t directions);

}  // namespace tensorgraft
