#pragma once

#include <span>

#include "runtime/step.h"

namespace tensorgraft {

/// Binds a node that has no tuned step: its reference kernel runs on dense arrays in the arena.
void bind_reference(Binder& binder, std::span<const Type> output_types);

}  // namespace tensorgraft
