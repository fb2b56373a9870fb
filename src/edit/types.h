#pragma once

// Keeps inferred types, and what the file declares, true of a graph that is being edited.

#include <vector>

#include "ir/model.h"
#include "tensorgraft/graph.h"

namespace tensorgraft {

/// Infers the model's types unless `Model::is_inferred`. An edit calls it before it changes anything.
void ensure_types(Model& model);

/// The inferred type, with the declared one filling in an element type or rank that inference lacks.
Type known_type(const Value& value);

std::optional<std::vector<Dimension>> to_dimensions(const std::optional<Dims>& shape);
/// An empty name is an unknown size. Throws at a negative size.
std::optional<Dims> from_dimensions(const std::optional<std::vector<Dimension>>& shape);

}  // namespace tensorgraft
