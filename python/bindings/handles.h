#pragma once

// tg.Value, tg.Node and tg.Body, and the conversions that bindings which take them need.

#include <optional>
#include <vector>

#include "bindings.h"
#include "tensorgraft/handles.h"

namespace tensorgraft::python {

/// A class that is bound already, to add methods to. `==` and `hash` of a handle must stay its identity.
template <class T>
nb::class_<T> class_of() {
  return nb::borrow<nb::class_<T>>(nb::type<T>());
}

/// A handle, or None.
template <class Handle>
nb::object handle_or_none(const std::optional<Handle>& handle) {
  return handle ? nb::cast(*handle, nb::rv_policy::copy) : nb::none();
}

template <class Handle>
nb::list list_of(const std::vector<Handle>& handles) {
  nb::list list;
  for (const Handle& handle : handles) list.append(nb::cast(handle, nb::rv_policy::copy));
  return list;
}

/// A copy of an array or a literal. Python's numbers take the type `preferred` unless that loses their kind.
Tensor tensor_from(nb::handle value, DType preferred = DType::kUndefined);
/// An array over the tensor's memory that cannot be written.
nb::object read_only_array(const Tensor& tensor);

/// From whatever `numpy.dtype` takes.
DType dtype_from(nb::handle dtype);
/// From a sequence of int, str and None, or from None for an unknown rank.
std::optional<std::vector<Dimension>> shape_from(nb::handle shape);
nb::object shape_to_python(const std::optional<std::vector<Dimension>>& shape);

/// From a number, a string, a list of either, an array, or a NumPy dtype, which gives ONNX's number for it.
AttributeValue attribute_from(const std::string& name, nb::handle value);
/// From a mapping or None. Entries that are None are left out.
AttributeMap attributes_from(nb::handle values);
nb::object attribute_to_python(const AttributeValue& value);

}  // namespace tensorgraft::python
