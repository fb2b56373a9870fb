// A private window on the tuned engine's rewriting, for tests and for looking at what it leaves of a model.

#include <map>

#include "bindings.h"
#include "ir/clone.h"
#include "rewrite/inline_functions.h"
#include "rewrite/passes.h"

namespace tensorgraft::python {
namespace {

nb::dict counts_to_python(const std::map<std::string, int>& counts) {
  nb::dict result;
  for (const auto& [name, count] : counts) result[to_python(name)] = count;
  return result;
}

nb::dict rewrite(nb::handle source, const nb::iterable& skip) {
  std::vector<std::string> skipped;
  for (const nb::handle name : skip) skipped.push_back(text_from(name));
  const Graph graph(clone(graph_from(source).model()));
  inline_functions(graph.model());
  const RewriteReport report = run_passes(graph.model().main, skipped);

  std::map<std::string, int> operators;
  graph.model().main.for_each_node([&](const Node& node) { ++operators[node.op.type]; });
  nb::list near_misses;
  for (const NearMiss& miss : report.near_misses) {
    near_misses.append(nb::make_tuple(to_python(miss.pass), to_python(miss.node), to_python(miss.reason)));
  }
  nb::dict result;
  result["graph"] = graph;
  result["operators"] = counts_to_python(operators);
  result["fired"] = counts_to_python(report.fired);
  result["near_misses"] = near_misses;
  return result;
}

nb::list passes() {
  nb::list names;
  for (const std::string& name : pass_names()) names.append(to_python(name));
  return names;
}

}  // namespace

void bind_rewrite(nb::module_& module) {
  module.def(
      "_rewrite", rewrite, nb::arg("source"), nb::arg("skip") = nb::tuple(),
      "Rewrites a copy of a model. Gives the `graph`, its `operators`, what `fired` and the `near_misses`.");
  module.def("_pass_names", passes, "The passes that `_rewrite` runs unless told to skip them.");
}

}  // namespace tensorgraft::python
