#pragma once

#include <map>
#include <string>

#include "bindings.h"
#include "tensorgraft/tensor.h"

namespace tensorgraft::python {

/// A datum that borrows nothing from Python.
Datum copy_of(const Datum& datum);

/// From lists of sizes by name.
std::map<std::string, Shape> shapes_from(const nb::dict& shapes);

}  // namespace tensorgraft::python
