#include "maps.h"

#include <algorithm>
#include <vector>

#include "arrays.h"
#include "core/fail.h"

namespace tensorgraft::python {
namespace {

nb::list items_of(const Tensor& tensor) {
  return nb::borrow<nb::list>(to_python(Datum(tensor.reshaped({tensor.size()}))).attr("tolist")());
}

Tensor tensor_from(const nb::list& items, const char* what) {
  const auto all_are = [&](auto holds) {
    for (const nb::handle item : items) {
      if (!holds(item.ptr())) return false;
    }
    return true;
  };
  const auto filled = [&]<class T>(T /*type*/, auto read) {
    Tensor tensor(dtype_of<T>(), {static_cast<int64_t>(items.size())});
    for (size_t i = 0; i < static_cast<size_t>(tensor.size()); ++i) {
      const nb::object item = items[i];
      tensor.data<T>()[i] = read(item.ptr());
      if (PyErr_Occurred() == nullptr) continue;
      PyErr_Clear();
      fail("the {} of a map must be all strings or all numbers of up to 64 bits, but one is {}", what,
           nb::repr(item).c_str());
    }
    return tensor;
  };
  if (all_are([](PyObject* item) { return PyIndex_Check(item) != 0; }))
    return filled(int64_t{}, PyLong_AsLongLong);
  if (all_are([](PyObject* item) { return PyUnicode_Check(item) != 0; }))
    return filled(std::string(), [](PyObject* item) { return text_from(item); });
  return filled(double{}, PyFloat_AsDouble);
}

}  // namespace

nb::object to_python(const Maps& maps) {
  const nb::list keys = items_of(maps.keys);
  const nb::list values = items_of(maps.values);
  const int64_t count = maps.keys.size();
  const auto map_at = [&](int64_t row) {
    nb::dict map;
    for (int64_t i = 0; i < count; ++i) {
      if (PyDict_SetItem(map.ptr(), PyList_GetItem(keys.ptr(), i),
                         PyList_GetItem(values.ptr(), row * count + i)) < 0)
        throw nb::python_error();
    }
    return map;
  };
  if (!maps.is_sequence()) return map_at(0);
  nb::list all;
  for (int64_t row = 0; row < maps.values.shape()[0]; ++row) {
    all.append(map_at(row));
    if (PyErr_CheckSignals() < 0) throw nb::python_error();
  }
  return all;
}

Maps map_from(nb::handle dict) {
  const auto entries = nb::borrow<nb::dict>(dict);
  return {tensor_from(entries.keys(), "keys"), tensor_from(entries.values(), "values")};
}

}  // namespace tensorgraft::python
