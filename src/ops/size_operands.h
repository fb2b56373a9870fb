#pragma once

// For the `infer` of operators whose inputs or attributes give sizes or axes.

#include <string_view>

#include "ops/inference.h"

namespace tensorgraft {

/// A list that is the attribute `name` before version `input_since` and an input from then on. Nothing if
/// the node has neither.
std::optional<Dims> list_operand(const Inference& in, std::string_view name, size_t input, int input_since);

/// A size that the contents of a tensor ask for. Throws if it is negative; `what` names it in the message.
const Dim& requested_size(const Dim& size, std::string_view what);

/// Gives the first output the type and rank of the first input, for when its sizes may turn out unknown.
void keep_type_and_rank(Inference& in);

}  // namespace tensorgraft
