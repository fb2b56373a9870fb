#pragma once

#include "ir/block.h"

namespace tensorgraft {

/// Infers the types of `main`. Where one of its `caches`, [batch, heads, length, size], has a name in place
/// of its heads or its size, that is first worked out from what the model adds to it.
void infer_with_cache_sizes(Block& main, const Values& caches);

}  // namespace tensorgraft
