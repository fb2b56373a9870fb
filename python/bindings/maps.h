#pragma once

#include "bindings.h"
#include "tensorgraft/maps.h"

namespace tensorgraft::python {

/// A dict, or a list of them.
nb::object to_python(const Maps& maps);

/// From a dict. Its numbers become int64 if all are integers, and otherwise float64.
Maps map_from(nb::handle dict);

}  // namespace tensorgraft::python
