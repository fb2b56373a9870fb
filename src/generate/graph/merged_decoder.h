#pragma once

// Optimum merges the decoder for a prompt and the one with a cache into one If.

#include "ir/model.h"

namespace tensorgraft {

inline constexpr const char* kBranchInput = "use_cache_branch";

/// Null if there is none of that name.
Value* find_input(const Block& main, std::string_view name);

/// Replaces an input by a constant, if the model has it.
void fix_input(Block& main, std::string_view name, const Tensor& value);

/// Leaves one of the two decoders in place of the If. Any other model stays as it is.
void take_branch(Block& main, bool uses_cache);

/// Erases the other outputs, all that only they need, and the inputs that are then unused.
void keep_outputs(Block& main, FunctionRef<bool(const std::string& name)> is_kept);

}  // namespace tensorgraft
