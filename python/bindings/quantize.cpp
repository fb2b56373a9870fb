// The work behind tensorgraft/_quantize.py.

#include "tensorgraft/quantize.h"

#include "arrays.h"
#include "bindings.h"
#include "cli/calibration_files.h"
#include "cli/terminal.h"
#include "inputs.h"
#include "signals.h"
#include "tensorgraft/opset.h"

namespace tensorgraft::python {
namespace {

nb::object number_or_none(const std::optional<double>& number) {
  return number ? nb::object(nb::float_(*number)) : nb::none();
}

nb::object report_to_python(const QuantizeReport& report) {
  const nb::object reports = nb::module_::import_("tensorgraft._reports");
  nb::dict errors;
  for (const auto& [name, error] : report.output_errors) errors[to_python(name)] = error;
  nb::list layers;
  for (const QuantizedLayer& layer : report.layers) {
    layers.append(reports.attr("QuantizedLayer")(to_python(layer.name), to_python(layer.path),
                                                 to_python(layer.op_type), to_python(layer.precision),
                                                 layer.reason.empty() ? nb::none() : to_python(layer.reason),
                                                 number_or_none(layer.error), number_or_none(layer.share)));
  }
  return reports.attr("QuantizeReport")(
      to_python(report.to), report.samples, report.bytes_before, report.bytes_after,
      number_or_none(report.error), errors, number_or_none(report.seconds_before),
      number_or_none(report.seconds_after), layers, to_python(report.text()));
}

/// A copy, as an iterator may fill the same arrays again for its next sample.
Feeds sample_from(nb::handle given, const std::vector<ValueInfo>& inputs) {
  Feeds feeds;
  for (const auto [key, value] : nb::borrow<nb::dict>(given)) {
    const std::string name = text_from(key);
    const auto input = std::ranges::find(inputs, name, &ValueInfo::name);
    try {
      feeds[name] =
          copy_of(Borrower().datum(value, input != inputs.end() && !is_array(value) ? &*input : nullptr));
    } catch (const Error& error) {
      fail(error.kind(), "input '{}': {}", name, error.what());
    }
  }
  return feeds;
}

/// `calibration` is a path or an iterable of dicts.
void add_samples(nb::handle calibration, const Graph& graph, QuantizeOptions& options) {
  if (PyUnicode_Check(calibration.ptr())) {
    const std::filesystem::path path = path_from(calibration);
    return run_interruptibly([&] { cli::add_calibration_files(path, graph, options); });
  }
  const std::vector<ValueInfo> inputs = graph.inputs();
  std::vector<Feeds>& samples = options.calibration.emplace();
  for (const nb::handle given : calibration) {
    try {
      samples.push_back(sample_from(given, inputs));
    } catch (const Error& error) {
      fail(error.kind(), "calibration sample {}: {}", samples.size(), error.what());
    }
  }
}

nb::object quantize_graph(const Graph& graph, nb::handle to, nb::handle calibration, nb::handle max_error,
                          nb::handle ranges, bool dynamic, const nb::list& keep, nb::handle shapes,
                          int threads, bool shows_progress) {
  QuantizeOptions options = {.ranges = text_from(ranges), .dynamic = dynamic, .threads = threads};
  if (!max_error.is_none()) options.max_error = nb::cast<double>(max_error);
  for (const nb::handle name : keep) options.keep.push_back(text_from(name));
  if (!shapes.is_none()) options.shapes = shapes_from(nb::borrow<nb::dict>(shapes));
  const std::string type = text_from(to);
  if (!calibration.is_none()) add_samples(calibration, graph, options);
  QuantizeReport report;
  run_interruptibly([&] {
    std::optional<cli::Progress> bar;
    if (shows_progress) {
      bar.emplace("");
      options.progress = [&](std::string_view activity, int64_t done, int64_t total) {
        bar->show(activity, done, total);
      };
    }
    report = quantize(graph, type, options);
  });
  return report_to_python(report);
}

}  // namespace

void bind_quantize(nb::module_& module) {
  using nb::literals::operator""_a;
  module.def("_quantize", quantize_graph, "graph"_a, "to"_a.none(), "calibration"_a.none(),
             "max_error"_a.none(), "ranges"_a.none(), "dynamic"_a, "keep"_a, "shapes"_a.none(), "threads"_a,
             "progress"_a);
  module.def("_raise_opset", raise_opset, "graph"_a, "version"_a);
}

}  // namespace tensorgraft::python
