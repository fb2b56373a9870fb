#pragma once

#include <nanobind/nanobind.h>

#include <string>
#include <string_view>
#include <vector>

#include "tensorgraft/graph.h"

namespace tensorgraft::python {

namespace nb = nanobind;

void bind_batching(nb::module_& module);
void bind_compare(nb::module_& module);
void bind_builder(nb::module_& module);
void bind_custom(nb::module_& module);
void bind_draw(nb::module_& module);
void bind_generate(nb::module_& module);
void bind_python_operator(nb::module_& module);
void bind_errors(nb::module_& module);
void bind_flow(nb::module_& module);
void bind_graph(nb::module_& module);
void bind_handles(nb::module_& module);
void bind_edit(nb::module_& module);
void bind_quantize(nb::module_& module);
void bind_rewrite(nb::module_& module);
void bind_internals(nb::module_& module);
void bind_session(nb::module_& module);

/// Takes over the new reference that a call of Python's C API gave, or throws that call's error.
nb::object checked(PyObject* result);

/// Text in a file need not be UTF-8. These two keep such bytes as lone surrogates, as `os.fsdecode` does.
nb::object to_python(std::string_view text);
std::string text_from(nb::handle text);

/// "list", for messages.
std::string kind_of(nb::handle object);

/// From a str or a path-like object.
std::filesystem::path path_from(nb::handle path);

/// The graph that `source` is, or that it names or serialises.
Graph graph_from(nb::handle source);

nb::list to_python(const std::vector<ValueInfo>& infos);

}  // namespace tensorgraft::python
