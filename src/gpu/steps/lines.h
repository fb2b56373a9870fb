#pragma once

#include "gpu/binding.h"

namespace tensorgraft::gpu {

/// Emits a kernel that walks the nest `step` over the `axes` of `x`, for each position of the nest `line`
/// over its other axes. The walkers have strides for all of them, and `x` is one too.
void emit_along(Binding& b, Launch& launch, const Array& x, const Ints& axes, Launch::Walkers walkers);

/// The axes from `first` up to `last`.
Ints axes_between(int first, int last);

}  // namespace tensorgraft::gpu
