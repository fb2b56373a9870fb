#pragma once

#include "core/threads/threads.h"
#include "ops/inference.h"

namespace tensorgraft {

// Each function that takes indices counts negative ones from the end, and throws if one is out of range.

[[noreturn]] void refuse_index(int64_t index, int axis, int64_t size);

inline int64_t checked_position(int64_t index, int axis, int64_t size) {
  if (index < -size || index >= size) refuse_index(index, axis, size);
  return index < 0 ? index + size : index;
}

/// The positions along `axis` that `indices` name.
Ints axis_positions(IntSpan shape, int axis, IntSpan indices);

/// For GatherElements and ScatterElements: the element of an array of `shape` that each index addresses. They
/// come in pieces that stay in the cache, each with the number of its first index, and in order on one
/// thread.
void for_element_positions(IntSpan shape, int axis, const Tensor& indices, const Threads& threads,
                           FunctionRef<void(int64_t first, IntSpan positions)> visit);

/// Throws unless inputs 0 and 1 suit `for_element_positions`.
void check_element_indices(const Inference& in);

/// Equal blocks of an array, by number.
struct AddressedBlocks {
  Ints positions;
  int64_t block = 1;  ///< The elements in each.
};

/// For GatherND and ScatterND: the block that each tuple along the last axis of `indices` addresses.
AddressedBlocks tuple_positions(IntSpan shape, const Tensor& indices, int batch_axes);

/// The shape of what `tuple_positions` addresses, for inputs 0 and 1. Throws unless they suit it.
Dims tuple_addressed_shape(const Inference& in, int64_t batch_axes);

}  // namespace tensorgraft
