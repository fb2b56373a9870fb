#include "bindings.h"
#include "core/fail.h"

namespace tensorgraft::python {

nb::object checked(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

nb::object to_python(std::string_view text) {
  return checked(PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "surrogateescape"));
}

std::string text_from(nb::handle text) {
  if (!PyUnicode_Check(text.ptr())) fail("expected a str but got {}", kind_of(text));
  Py_ssize_t size = 0;
  if (const char* utf8 = PyUnicode_AsUTF8AndSize(text.ptr(), &size)) return {utf8, static_cast<size_t>(size)};
  PyErr_Clear();
  PyObject* encoded = PyUnicode_AsEncodedString(text.ptr(), "utf-8", "surrogateescape");
  if (encoded == nullptr) {
    PyErr_Clear();
    fail("{} cannot be encoded as UTF-8", nb::repr(text).c_str());
  }
  const auto bytes = nb::steal<nb::bytes>(encoded);
  return {bytes.c_str(), bytes.size()};
}

std::string kind_of(nb::handle object) {
  const nb::error_scope pending;
  const nb::handle type = object.type();
  std::string name = text_from(nb::str(type.attr("__name__")));
  // The module tells "numpy.bool" from "bool". Python's own messages leave it out for a class.
  if (PyType_HasFeature(Py_TYPE(object.ptr()), Py_TPFLAGS_HEAPTYPE) != 0) return name;
  const std::string module = text_from(nb::str(type.attr("__module__")));
  return module == "builtins" ? name : module + "." + name;
}

}  // namespace tensorgraft::python
