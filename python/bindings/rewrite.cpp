// tg.optimize, and a private window on the tuned engine's rewriting for tests.

#include <map>

#include "bindings.h"
#include "core/fail.h"
#include "ir/clone.h"
#include "rewrite/inline_functions.h"
#include "rewrite/passes.h"
#include "rules.h"

namespace tensorgraft::python {
namespace {

using nb::literals::operator""_a;

nb::list names_to_python(const std::vector<std::string>& names) {
  nb::list result;
  for (const std::string& name : names) result.append(to_python(name));
  return result;
}

nb::dict counts_to_python(const std::map<std::string, int>& counts) {
  nb::dict result;
  for (const auto& [name, count] : counts) result[to_python(name)] = count;
  return result;
}

nb::list near_misses_to_python(const std::vector<NearMiss>& misses) {
  const nb::object type = nb::module_::import_("tensorgraft._reports").attr("NearMiss");
  nb::list result;
  for (const NearMiss& miss : misses) {
    result.append(type(to_python(miss.pass), to_python(miss.node), to_python(miss.reason)));
  }
  return result;
}

OptimizeReport optimize_graph(nb::handle graph, bool fuse, nb::handle target, bool trust_dimensions,
                              nb::handle skip, nb::handle only, nb::handle rules) {
  if (!nb::isinstance<Graph>(graph)) {
    fail("optimize changes a Graph in place, and cannot take {}; call tensorgraft.load first",
         kind_of(graph));
  }
  OptimizeOptions options = {fuse, text_from(target), trust_dimensions, pass_names_from(skip)};
  options.rules = rules_from(rules);
  if (!only.is_none()) {
    options.only = pass_names_from(only);
    if (options.only.empty()) fail("only must name at least one pass, or be None");
  }
  return optimize(nb::cast<const Graph&>(graph), options);
}

nb::list passes(bool fuse, nb::handle target) {
  return names_to_python(optimize_passes({fuse, text_from(target)}));
}

nb::dict rewrite(nb::handle source) {
  const Graph graph(clone(graph_from(source).model()));
  inline_functions(graph.model());
  RewriteReport report;
  run_stages(graph.model().main, engine_stages(), report);
  std::map<std::string, int> operators;
  graph.model().main.for_each_node([&](const Node& node) { ++operators[node.op.type]; });
  nb::dict result;
  result["graph"] = graph;
  result["operators"] = counts_to_python(operators);
  result["fired"] = counts_to_python(report.fired);
  result["near_misses"] = near_misses_to_python(report.near_misses);
  return result;
}

}  // namespace

std::vector<std::string> pass_names_from(nb::handle names) {
  if (PyUnicode_Check(names.ptr()) || !nb::hasattr(names, "__iter__")) {
    fail("passes must be given as a list of names, not {}", nb::repr(names).c_str());
  }
  std::vector<std::string> result;
  for (const nb::handle name : names) result.push_back(text_from(name));
  return result;
}

void bind_rewrite(nb::module_& module) {
  bind_rules(module);
  using Report = OptimizeReport;
  const auto text = [](const Report& report) { return to_python(report.text()); };
  nb::class_<Report>(module, "OptimizeReport", "What `optimize` did. Print it for a table.")
      .def_prop_ro(
          "before", [](const Report& report) { return counts_to_python(report.before); },
          "Counts of nodes by operator, with those in bodies. Other domains than ONNX's are prefixed.")
      .def_prop_ro(
          "after", [](const Report& report) { return counts_to_python(report.after); },
          "The same counts for the result.")
      .def_prop_ro(
          "fired", [](const Report& report) { return counts_to_python(report.fired); },
          "How often each pass changed the graph.")
      .def_prop_ro(
          "near_misses", [](const Report& report) { return near_misses_to_python(report.near_misses); },
          "Where a pass found its pattern and still had to leave the graph alone.")
      .def("__str__", text)
      .def("__repr__", text);
  module.def(
      "optimize", optimize_graph, "graph"_a.none(), nb::kw_only(), "fuse"_a = false,
      "target"_a.none() = "onnx", "trust_dimensions"_a = false, "skip"_a.none() = nb::tuple(),
      "only"_a.none() = nb::none(), "rules"_a.none() = nb::tuple(),
      "Simplifies the graph in place, keeping its inputs, outputs, dynamic dimensions and opsets. `fuse` "
      "adds fused operators with functions that define them. `trust_dimensions` takes input dimensions of "
      "one name to be equal. `skip` and `only` choose among `optimize_passes()` and the names of your own "
      "`rules`.");
  module.def("optimize_passes", passes, nb::kw_only(), "fuse"_a = false, "target"_a.none() = "onnx",
             "The names of the passes of `optimize`, in the order in which they are first tried.");
  module.def(
      "_rewrite", rewrite, "source"_a,
      "Rewrites a copy of a model as the tuned engine does. Gives the `graph`, its `operators`, what `fired` "
      "and the `near_misses`.");
  module.def(
      "_pass_names", [] { return names_to_python(pass_names(engine_stages())); },
      "The passes of `_rewrite`.");
}

}  // namespace tensorgraft::python
