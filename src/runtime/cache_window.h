#pragma once

#include "ir/block.h"

namespace tensorgraft {

/// Adds a node that shows the filled part of a key/value cache, without copying it.
///
/// `storage` is an input [batch, heads, capacity, size], and `filled` an empty tensor [length, 0]. If `added`
/// is not null, the node first writes it to the storage after the filled part, and shows that too. The first
/// output is the window. The second is `filled` again; as an output of the graph it keeps the write alive.
///
/// This is the one node that writes to a feed, so only this function can make one: a file cannot.
Node& add_cache_window(Block& block, Value* storage, Value* filled, Value* added, Node* before);

}  // namespace tensorgraft
