#include <cstring>
#include <exception>

#include "bindings.h"
#include "tensorgraft/limit_error.h"

namespace tensorgraft::python {
namespace {

const char* class_name(const Error& error) {
  if (const auto* met = dynamic_cast<const LimitError*>(&error)) {
    return met->limit() == Limit::kTime ? "TimeLimitError" : "MemoryLimitError";
  }
  switch (error.kind()) {
    case ErrorKind::kInvalidArgument:
      return "InvalidArgumentError";
    case ErrorKind::kInvalidModel:
      return "InvalidModelError";
    case ErrorKind::kUnsupported:
      return "UnsupportedError";
    case ErrorKind::kFile:
      return "FileError";
    case ErrorKind::kInterrupted:
      return "InterruptedRunError";
  }
  return "Error";
}

void translate(const std::exception_ptr& thrown, void* errors_module) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const nb::object type = nb::handle(static_cast<PyObject*>(errors_module)).attr(class_name(error));
    // A message may quote a name that is not UTF-8, and must still be printable.
    const auto size = static_cast<Py_ssize_t>(std::strlen(error.what()));
    const nb::object message = checked(PyUnicode_DecodeUTF8(error.what(), size, "backslashreplace"));
    const nb::object raised = type(message);
    try {
      std::rethrow_if_nested(error);
    } catch (const nb::python_error& cause) {
      raised.attr("__cause__") = cause.value();
    }
    PyErr_SetObject(type.ptr(), raised.ptr());
  }
}

}  // namespace

void bind_errors(nb::module_& /*module*/) {
  nb::register_exception_translator(translate, nb::module_::import_("tensorgraft._errors").release().ptr());
}

}  // namespace tensorgraft::python
