#pragma once

#include "ir/model.h"

namespace tensorgraft {

/// The first operator set with Attention.
inline constexpr int kOpsetWithAttention = 23;

/// Moves an older model to that operator set, and restates the nodes whose meaning would change. Throws, with
/// the model as it was, if one has no newer form here. It does not look into functions.
void raise_to_opset(Model& model, int opset);

}  // namespace tensorgraft
