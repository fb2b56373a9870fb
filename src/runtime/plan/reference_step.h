#pragma once

#include <span>

#include "runtime/plan/step.h"

namespace tensorgraft {

/// Binds a node that has no tuned step: its reference kernel runs on dense arrays in the arena.
void bind_reference(Binder& binder, std::span<const Type> output_types);

/// Tensors over the arrays' memory, whatever their strides, as a KernelCall's operands.
std::vector<Datum> borrow_arrays(const std::vector<Array>& arrays, const Frame& frame);

}  // namespace tensorgraft
