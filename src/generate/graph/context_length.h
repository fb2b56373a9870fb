#pragma once

#include <optional>

#include "ir/model.h"

namespace tensorgraft {

/// The most tokens that a decoder can read: the least that its metadata and the tables that it looks up by
/// position allow. The types must have been inferred, with these sizes for the cache and the new tokens.
std::optional<int64_t> context_length(const Model& model, const Dim& past, const Dim& tokens);

}  // namespace tensorgraft
