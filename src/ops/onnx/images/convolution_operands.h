#pragma once

// What Conv shares with its fused and quantised forms.

#include "ops/inference.h"

namespace tensorgraft {

/// The `infer` of an operator whose first inputs are Conv's X, W and B.
void infer_conv(Inference& in);

/// Throws unless the input, the weights and the attributes fit each other.
Dims conv_output_shape(const Call& call, const Dims& x, const Dims& w);
Dims conv_transpose_output_shape(const Call& call, const Dims& x, const Dims& w);

/// Declares Conv's attributes.
Op& with_conv_attributes(Op& op);

}  // namespace tensorgraft
