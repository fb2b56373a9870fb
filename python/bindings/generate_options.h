#pragma once

// The Generator's arguments, from Python.

#include "bindings.h"
#include "core/fail.h"
#include "tensorgraft/generate.h"

namespace tensorgraft::python {

template <class T>
T number_from(const char* name, nb::handle value) {
  T number{};
  if (PyBool_Check(value.ptr()) || !nb::try_cast(value, number)) {
    fail("{} must be {} but is {}", name,
         !std::is_integral_v<T> ? "a number"
         : std::is_signed_v<T>  ? "an integer"
                                : "an integer from 0 to 2**64 - 1",
         nb::repr(value).c_str());
  }
  return number;
}

void expect_list(const char* name, const char* of, nb::handle value);
Tokens tokens_from(const char* name, nb::handle list);
std::vector<Tokens> rows_from(const char* name, const char* row_name, nb::handle lists);

/// An option that is left out keeps its default.
GenerateOptions options_from(const nb::dict& given);

}  // namespace tensorgraft::python
