#pragma once

// A newer version of an operator set may give an operator another meaning, which we cannot know.

#include <optional>
#include <string>

#include "ir/model.h"

namespace tensorgraft {

inline constexpr std::string_view kServingDomain = "tensorgraft.speculative";
/// The newest version of that domain, which is also what a graph gets that does not import it yet.
inline constexpr int kServingVersion = 2;

/// Says which operator set the model or one of its functions has in a newer version than we know, if any. A
/// domain that is not built in has no newest version.
std::optional<std::string> find_newer_opset(const Model& model);

/// Throws if there is one.
void refuse_newer_opsets(const Model& model);

/// Takes each such set for the newest version that we know.
void restate_under_known_opsets(Model& model);

}  // namespace tensorgraft
