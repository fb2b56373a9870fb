// The work behind tensorgraft/_compare.py.

#include "arrays.h"
#include "bindings.h"
#include "core/fail.h"
#include "core/nearest.h"
#include "inputs.h"
#include "verify/compare_sides.h"

namespace tensorgraft::python {
namespace {

nb::object report_type(const char* name) { return nb::module_::import_("tensorgraft._reports").attr(name); }

nb::object text_or_none(const std::string& text) { return text.empty() ? nb::none() : to_python(text); }

nb::object difference_to_python(const Difference& d) {
  return report_type("Difference")(to_python(d.name), to_python(d.reference_type),
                                   to_python(d.candidate_type), d.shape_equal, d.exact_equal, d.allclose,
                                   d.max_abs, d.mean_abs, d.rmse, d.rtol, d.atol, d.outside_tolerance);
}

nb::object case_to_python(const ComparedCase& compared) {
  nb::dict inputs;
  for (const auto& [name, type] : compared.input_types) inputs[to_python(name)] = to_python(type);
  nb::list outputs;
  for (const Difference& output : compared.outputs) outputs.append(difference_to_python(output));
  return report_type("ComparedCase")(inputs, outputs, text_or_none(compared.reference_error),
                                     text_or_none(compared.candidate_error));
}

nb::object comparison_to_python(const Comparison& comparison) {
  nb::list cases;
  for (const ComparedCase& compared : comparison.cases) cases.append(case_to_python(compared));
  nb::list weights;
  const nb::object weight_match = report_type("WeightMatch");
  for (const WeightMatch& match : comparison.weights) {
    weights.append(
        weight_match(text_or_none(match.reference), text_or_none(match.candidate), match.transposed));
  }
  const std::optional<Difference>& first = comparison.first_difference;
  return report_type("Comparison")(comparison.agree, cases, first ? difference_to_python(*first) : nb::none(),
                                   text_or_none(comparison.culprit_pass),
                                   text_or_none(comparison.culprit_node), weights,
                                   to_python(comparison.text()));
}

/// Calls another runtime, whose failures become ours.
nb::object call_engine(nb::handle function, nb::handle argument) {
  try {
    return function(argument);
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_Exception)) throw;
    fail("{}", nb::str(error.value()).c_str());
  }
}

/// `engine` is the name of one of ours, or a function from a Graph to a function from feeds to a list of
/// outputs.
Side side_from(const Graph& graph, nb::handle engine, const CompareOptions& options) {
  if (PyUnicode_Check(engine.ptr())) {
    return side_on(graph, text_from(engine) == "tuned" ? Engine::kTuned : Engine::kReference,
                   options.interrupted);
  }
  return {graph, [engine](const Graph& source) -> Runner {
            return [infos = source.outputs(),
                    run = call_engine(engine, nb::cast(source, nb::rv_policy::copy))](const Feeds& feeds) {
              nb::dict arrays;
              for (const auto& [name, datum] : feeds) arrays[to_python(name)] = to_python(datum);
              // Borrowing instead would keep every inner value of a search alive until its end.
              std::vector<Datum> results;
              for (const nb::handle result : call_engine(run, arrays)) {
                ValueInfo info = infos.at(results.size());
                info.is_sequence = PyList_Check(result.ptr());
                results.push_back(copy_of(Borrower().datum(result, &info)));
              }
              return results;
            };
          }};
}

Feeds feeds_for(const Graph& graph, const nb::dict& given, Borrower& borrower) {
  const std::vector<ValueInfo> inputs = graph.inputs();
  Feeds feeds;
  for (const auto [key, value] : given) {
    const std::string name = text_from(key);
    const auto input =
        std::find_if(inputs.begin(), inputs.end(), [&](const ValueInfo& i) { return i.name == name; });
    if (input == inputs.end()) {
      std::vector<std::string> names;
      for (const ValueInfo& info : inputs) names.push_back(info.name);
      fail("the reference has no input '{}'{}", name, nearest_names(name, names));
    }
    feeds[name] = borrower.datum(value, &*input);
  }
  return feeds;
}

nb::object compare_graphs(const Graph& reference, const Graph& candidate, const nb::tuple& engines,
                          const nb::list& feeds, const nb::dict& shapes, uint64_t seed,
                          const nb::tuple& tolerances, const OptimizeReport* optimization) {
  Borrower borrower;
  // The GIL stays held, as users' rules and other engines are Python. A signal's exception stays set.
  CompareOptions options = {.seed = seed,
                            .interrupted = [] { return PyErr_Occurred() || PyErr_CheckSignals() < 0; }};
  for (const nb::handle given : feeds)
    options.feeds.push_back(feeds_for(reference, nb::cast<nb::dict>(given), borrower));
  options.shapes = shapes_from(shapes);
  if (!tolerances[0].is_none()) options.rtol = nb::cast<double>(tolerances[0]);
  if (!tolerances[1].is_none()) options.atol = nb::cast<double>(tolerances[1]);
  if (optimization != nullptr) options.optimized_with = optimization->options;
  try {
    return comparison_to_python(compare_sides(side_from(reference, engines[0], options),
                                              side_from(candidate, engines[1], options), options));
  } catch (const Error&) {
    if (PyErr_Occurred() != nullptr) throw nb::python_error();
    throw;
  }
}

}  // namespace

void bind_compare(nb::module_& module) {
  using nb::literals::operator""_a;
  module.def("_compare", compare_graphs, "reference"_a, "candidate"_a, "engines"_a, "feeds"_a, "shapes"_a,
             "seed"_a, "tolerances"_a, "optimization"_a.none());
}

}  // namespace tensorgraft::python
