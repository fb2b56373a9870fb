#pragma once

// A TensorList or TensorArray is translated as one tensor, whose first axis runs over the elements. An
// element that has not been written is zeros, and a size that no element has yet given is 0.

#include "formats/tensorflow/translation.h"

namespace tensorgraft::tensorflow {

/// Where a list that was made without a rank for its elements notes the rank of the first that is written, in
/// any body. Null for every other value.
std::shared_ptr<int> pending_rank_of(const Translated& translated, const Value* value);

/// Such a list, with room for elements of this rank.
Value* with_element_rank(Translation& t, Value* list, int64_t rank);

/// The list with `items[i]` at `indices[i]`. Of two items for one index, the later counts.
Value* written_all(Translation& t, Value* list, Value* indices, Value* items, bool grows);

}  // namespace tensorgraft::tensorflow
