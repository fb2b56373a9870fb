#pragma once

#include <nanobind/ndarray.h>

#include <optional>

#include "bindings.h"
#include "tensorgraft/dtype.h"

namespace tensorgraft::python {

/// Throws if we have no such type.
DType dtype_from_dlpack(nb::dlpack::dtype type);
std::optional<nb::dlpack::dtype> dlpack_type_of(DType dtype);

/// PyTorch may keep a negation or a conjugation as a flag, for which DLPack has no place. This applies them.
nb::object without_lazy_flags(nb::handle tensor);

}  // namespace tensorgraft::python
