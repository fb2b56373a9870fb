#pragma once

// Exporters merge the batch with the heads for a product, and split them again for a mask. The matrices in
// the last two axes stay the same and in the same order, so a fusion can bring everything to one of those
// shapes.

#include "ops/emitter.h"

namespace tensorgraft {

/// What a node that only reshapes was given, or null if `value` is made otherwise.
Value* before_reshape(const Value* value);

/// The elements of `value` in `shape`: a value from which it was reshaped, or a new Reshape, or null.
Value* reshaped_to(Emitter& e, Value* value, const Dims& shape);

/// Whether `value`, which has as many elements as `shape`, is known to end in the same two sizes.
bool has_matrices_of(const Value* value, const Dims& shape);

/// The leading axes of `value` broadcast to those of `from`. Gives a value that does the same for those of
/// `to`, or null if that would take a copy. The two shapes hold the same count of matrices.
Value* restacked(Emitter& e, Value* value, const Dims& from, const Dims& to);

}  // namespace tensorgraft
