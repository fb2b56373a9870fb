#include <algorithm>

#include "arrays.h"
#include "core/arrays/dtypes.h"
#include "core/fail.h"
#include "handles.h"

namespace tensorgraft::python {
namespace {

nb::object numpy(const char* name) { return nb::module_::import_("numpy").attr(name); }

bool is_text(nb::handle value) { return PyUnicode_Check(value.ptr()) || PyBytes_Check(value.ptr()); }
bool is_list(nb::handle value) { return PyList_Check(value.ptr()) || PyTuple_Check(value.ptr()); }

bool is_whole(nb::handle value) {
  return !is_array(value) && (PyIndex_Check(value.ptr()) != 0 || nb::isinstance(value, numpy("bool_")));
}

bool is_number(nb::handle value) {
  return is_whole(value) || PyFloat_Check(value.ptr()) || nb::isinstance(value, numpy("floating"));
}

int64_t whole_from(nb::handle value) {
  int64_t number = 0;
  if (!nb::try_cast(nb::int_(value), number)) fail("{} does not fit in an int64", nb::repr(value).c_str());
  return number;
}

double number_from(nb::handle value) { return nb::cast<double>(nb::float_(value)); }

std::string bytes_from(nb::handle value) {
  if (!PyBytes_Check(value.ptr())) return text_from(value);
  const auto bytes = nb::borrow<nb::bytes>(value);
  return {bytes.c_str(), bytes.size()};
}

template <class T, class Read>
std::vector<T> read_each(const std::vector<nb::object>& items, Read read) {
  std::vector<T> values;
  values.reserve(items.size());
  for (const nb::object& item : items) values.push_back(static_cast<T>(read(item)));
  return values;
}

AttributeValue list_from(const std::string& name, nb::handle list) {
  std::vector<nb::object> items;
  for (const nb::handle item : list) items.push_back(nb::borrow(item));
  const auto all = [&](bool (*test)(nb::handle)) { return std::all_of(items.begin(), items.end(), test); };
  if (all(is_whole)) return read_each<int64_t>(items, whole_from);
  if (all(is_number)) return read_each<float>(items, number_from);
  if (all(is_text)) return read_each<std::string>(items, bytes_from);
  fail("attribute '{}' must hold only numbers or only strings but is {}", name, nb::repr(list).c_str());
}

struct AttributeWriter {
  nb::object operator()(int64_t number) const { return nb::int_(number); }
  nb::object operator()(double number) const { return nb::float_(number); }
  nb::object operator()(float number) const { return nb::float_(number); }
  nb::object operator()(const std::string& text) const { return to_python(text); }
  nb::object operator()(const Tensor& tensor) const { return read_only_array(tensor); }
  template <class T>
  nb::object operator()(const std::vector<T>& values) const {
    nb::list list;
    for (const T& value : values) list.append((*this)(value));
    return list;
  }
};

}  // namespace

Tensor tensor_from(nb::handle value, DType preferred) {
  if (value.is_none()) fail("expected an array or a number but got None");
  const ValueInfo declared{.dtype = preferred};
  return Borrower().datum(value, &declared).tensor().clone();
}

nb::object read_only_array(const Tensor& tensor) {
  nb::object array = to_python(Datum(tensor));
  array.attr("setflags")(false);
  return array;
}

DType dtype_from(nb::handle dtype) {
  if (PyUnicode_Check(dtype.ptr())) {
    if (const std::optional<DType> named = dtype_from_name(text_from(dtype))) return *named;
  }
  try {
    if (!dtype.is_none()) return tensor_from(numpy("empty")(0, dtype)).dtype();
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_TypeError)) throw;
  }
  fail("{} is not an element type", nb::repr(dtype).c_str());
}

std::optional<std::vector<Dimension>> shape_from(nb::handle shape) {
  if (shape.is_none()) return std::nullopt;
  if (!is_list(shape)) fail("a shape must be a list or a tuple, not {}", kind_of(shape));
  std::vector<Dimension> dimensions;
  for (const nb::handle size : shape) {
    if (is_whole(size)) {
      dimensions.emplace_back(whole_from(size));
    } else if (size.is_none() || PyUnicode_Check(size.ptr())) {
      dimensions.emplace_back(size.is_none() ? "" : text_from(size));
    } else {
      fail("a size must be an int, a name or None, not {}", kind_of(size));
    }
  }
  return dimensions;
}

nb::object shape_to_python(const std::optional<std::vector<Dimension>>& shape) {
  if (!shape) return nb::none();
  nb::list sizes;
  for (const Dimension& dimension : *shape) {
    if (const auto* name = std::get_if<std::string>(&dimension)) {
      sizes.append(name->empty() ? nb::none() : to_python(*name));
    } else {
      sizes.append(std::get<int64_t>(dimension));
    }
  }
  return nb::tuple(sizes);
}

AttributeValue attribute_from(const std::string& name, nb::handle value) {
  if (is_array(value)) return tensor_from(value);
  if (is_whole(value)) return whole_from(value);
  if (is_number(value)) return number_from(value);
  if (is_text(value)) return bytes_from(value);
  if (is_list(value)) return list_from(name, value);
  if (PyType_Check(value.ptr()) || nb::isinstance(value, numpy("dtype"))) {
    return static_cast<int64_t>(dtype_from(value));
  }
  fail("attribute '{}' must be a number, a string, a list of those or an array, not {}", name,
       kind_of(value));
}

AttributeMap attributes_from(nb::handle values) {
  AttributeMap attributes;
  if (values.is_none()) return attributes;
  if (!nb::hasattr(values, "items")) fail("attributes must be a dict, not {}", kind_of(values));
  for (const nb::handle item : values.attr("items")()) {
    const std::string name = text_from(nb::object(item[0]));
    const nb::object value = item[1];
    if (!value.is_none()) attributes.emplace(name, attribute_from(name, value));
  }
  return attributes;
}

nb::object attribute_to_python(const AttributeValue& value) { return std::visit(AttributeWriter(), value); }

}  // namespace tensorgraft::python
