#pragma once

#include "core/activation.h"
#include "ops/call.h"

namespace tensorgraft {

/// What the attributes `activation`, `alpha` and `beta` of a fused operator describe. Throws for a name that
/// it does not know.
Activation fused_activation(const Call& call);

/// Applies that activation to `x`, in standard operators.
Value* emit_activation(Expansion& e, Value* x);

}  // namespace tensorgraft
