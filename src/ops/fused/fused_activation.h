#pragma once

// Between activations and the nodes that hold them. core/activation_table.inc has the facts of each.

#include <optional>

#include "core/activation.h"
#include "ops/call.h"

namespace tensorgraft {

class Emitter;

/// A standard node as a function of its first input alone, if it is one. The caller checks the element type.
/// Throws if an attribute is malformed.
std::optional<Activation> activation_of(const Node& node);

/// The attributes with which a fused operator applies what the node does; none if it cannot.
Attributes activation_attributes(const Node& node);

/// What those attributes, `activation`, `alpha` and `beta`, describe. Throws for a name that it does not
/// know.
Activation fused_activation(const Call& call);

/// Gives a record those attributes.
Op with_activation(Op op);
/// The other attributes of a node.
Attributes without_activation(Attributes attributes);

/// Applies the activation to `x`, in standard operators.
Value* emit_activation(Emitter& e, const Activation& activation, Value* x);

}  // namespace tensorgraft
