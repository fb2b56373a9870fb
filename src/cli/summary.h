#pragma once

#include <string>

#include "cli/json.h"
#include "tensorgraft/tensor.h"

namespace tensorgraft::cli {

/// An object with the name, the element type, and the shape or for a sequence the length.
Json type_json(const std::string& name, const Datum& datum);

/// Adds to `type_json` the first few elements and, for numbers, their range and mean.
Json summary_json(const std::string& name, const Datum& datum);

/// Prints the same for people.
void print_summary(const std::string& name, const Datum& datum);

}  // namespace tensorgraft::cli
