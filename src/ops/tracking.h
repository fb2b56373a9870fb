#pragma once

#include "ops/inference.h"

namespace tensorgraft {

/// An element of a tracked tensor of which nothing is known.
Dim unknown_element(DType dtype);

/// What an element of `dtype` holds after a computation whose exact result is `value`. A number wraps. An
/// expression becomes unknown, unless the type has 32 bits and it can be assumed to fit.
Dim stored_as(DType dtype, const Dim& value);

/// The `track` of an operator whose output has the elements of its first input, in the same order.
void track_same_elements(Inference& in);

/// Sets each element of the output to `rule` of the broadcast inputs' elements at its position.
void track_elementwise(Inference& in, FunctionRef<Dim(const Dims& elements)> rule);

/// Follows elements through an operator that only moves them, by running its kernel on their serial numbers.
/// `is_moved` picks the inputs whose elements are moved; the others must be constant.
void track_moved_inputs(Inference& in, FunctionRef<bool(size_t input)> is_moved);

/// The `track` of an operator that moves the elements of its first input.
void track_movement(Inference& in);

}  // namespace tensorgraft
