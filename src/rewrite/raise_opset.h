#pragma once

#include "ir/model.h"

namespace tensorgraft {

/// The first operator set with Attention, which is as far as a model can be raised.
inline constexpr int kOpsetWithAttention = 23;

/// Moves an older model to that operator set, and restates the nodes whose meaning would change. Throws, with
/// the model as it was, if one has no newer form here.
void raise_to_opset_with_attention(Model& model);

}  // namespace tensorgraft
