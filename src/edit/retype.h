#pragma once

// Brings inferred types, and the declarations that a saved file would have, up to date after an edit.

#include <optional>
#include <vector>

#include "ir/model.h"

namespace tensorgraft {

/// Infers these nodes of any depth again, and all that depends on a type that changes. The model's types were
/// current before the edit.
void retype(Model& model, const std::vector<Node*>& changed);

/// The same for the readers of a value whose type or elements have changed, and whose type was `before`.
void retype_readers(Model& model, Value& value, const Type& before);

/// Makes a declaration true of a value whose type was `before` and is `now`.
void redeclare(std::optional<Declaration>& declared, const Type& before, const Type& now);

/// What a file can say of a type: sizes that are numbers or names.
Declaration declaration_of(const Type& type);

/// Whether inference may look at the elements of a constant this small.
bool may_decide_shapes(Value& value);

/// Whether no value can have both types.
bool contradict(const Type& a, const Type& b);

}  // namespace tensorgraft
