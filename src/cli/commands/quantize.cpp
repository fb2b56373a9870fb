#include "tensorgraft/quantize.h"

#include <memory>

#include "cli/calibration_files.h"
#include "cli/comparison.h"
#include "cli/import_arguments.h"
#include "cli/input_arguments.h"
#include "cli/terminal.h"
#include "core/fail.h"
#include "draw/graph_diagram.h"
#include "draw/picture.h"
#include "formats/atomic_file.h"
#include "tensorgraft/custom.h"

namespace tensorgraft::cli {
namespace {

struct Arguments {
  std::string model;
  ImportArguments import;
  std::string output;
  std::string to = "int8";
  std::vector<std::string> calibration;
  double max_error = -1;
  QuantizeOptions options;
  std::vector<std::string> shapes;
  std::vector<std::string> plugins;
  std::string picture;
  bool external_data = false;
  bool json = false;
};

Json number_or_null(const std::optional<double>& number, double unit = 1) {
  return number ? Json(*number * unit) : Json();
}

Json report_json(const QuantizeReport& report) {
  Json errors = Json::object();
  for (const auto& [name, error] : report.output_errors) errors.set(name, error);
  Json layers = Json::array();
  for (const QuantizedLayer& layer : report.layers) {
    layers.push(Json::object({{"name", layer.name},
                              {"path", layer.path},
                              {"op_type", layer.op_type},
                              {"precision", layer.precision},
                              {"reason", layer.reason.empty() ? Json() : Json(layer.reason)},
                              {"error", number_or_null(layer.error)},
                              {"share", number_or_null(layer.share)}}));
  }
  return Json::object({{"to", report.to},
                       {"samples", report.samples},
                       {"bytes_before", report.bytes_before},
                       {"bytes_after", report.bytes_after},
                       {"error", number_or_null(report.error)},
                       {"output_errors", errors},
                       {"before_ms", number_or_null(report.seconds_before, 1000)},
                       {"after_ms", number_or_null(report.seconds_after, 1000)},
                       {"layers", layers}});
}

/// Finds out before a long calibration that its results would have nowhere to go.
void check_destinations(const Arguments& arguments) {
  if (arguments.output.empty()) fail("-o FILE is needed; see `tensorgraft quantize --help`");
  { const AtomicFile never_committed(arguments.output); }
  if (arguments.picture.empty()) return;
  if (arguments.calibration.empty()) fail("--draw shows each layer's error, which needs --calibration");
  draw::format_of(arguments.picture);
  const AtomicFile never_committed(arguments.picture);
}

QuantizeReport quantise_and_save(const Arguments& arguments) {
  const InterruptScope interrupt_scope;
  const Progress progress("Loading");
  for (const std::string& plugin : arguments.plugins) load_plugin(plugin);
  const Graph graph = load(arguments.model, arguments.import.parse());
  QuantizeOptions options = arguments.options;
  for (const std::string& path : arguments.calibration) add_calibration_files(path, graph, options);
  if (arguments.max_error >= 0) options.max_error = arguments.max_error;
  if (!options.calibration || !arguments.shapes.empty()) options.shapes = parse_shapes(arguments.shapes);
  options.progress = [&](std::string_view activity, int64_t done, int64_t total) {
    progress.show(activity, done, total);
  };
  std::optional<draw::Diagram> diagram;
  if (!arguments.picture.empty()) diagram = draw::diagram_of(graph);

  QuantizeReport report = quantize(graph, arguments.to, options);
  progress.show("Saving");
  graph.save(arguments.output, {.external_data = arguments.external_data});
  if (!diagram) return report;
  diagram->groups[0].title = std::filesystem::path(arguments.model).filename().string();
  draw::add_errors(*diagram, report);
  draw::Picture(std::move(*diagram)).save(arguments.picture, InterruptScope::is_interrupted);
  return report;
}

int run(const Arguments& arguments) {
  check_destinations(arguments);
  const QuantizeReport report = quantise_and_save(arguments);
  if (arguments.json) {
    Json json = report_json(report);
    json.set("output", arguments.output);
    print(json.text());
  } else {
    print_lines(report.text());
    print_line("Saved to " + arguments.output);
  }
  return kSuccess;
}

}  // namespace

Command quantize_command() {
  const auto arguments = std::make_shared<Arguments>();
  Arguments& a = *arguments;
  return {
      "quantize",
      "Store a model in int8, int4 or float16, and measure what that costs",
      {"quantize model.onnx -o small.onnx --to int8",
       "quantize model.onnx -o small.onnx --to int8 --calibration samples/ --max-error 0.02",
       "quantize decoder.onnx -o small.onnx --to int4 --shape tokens=128"},
      a.import.options({
          {"model", "FILE", "The ONNX model or TensorFlow graph", &a.model},
          {"-o,--output", "FILE", "Where to save the result; it may be the model itself", &a.output},
          {"--to", "TYPE", "int8 (default), int4 or float16", &a.to},
          {"--calibration", "PATH", "A folder of samples, each an .npz or .npy file, or one; may be repeated",
           &a.calibration},
          {"--max-error", "X", "Keep enough layers wider for this relative error, such as 0.02",
           &a.max_error},
          {"--ranges", "METHOD", "How int8 chooses ranges: margin (default), minmax, percentile or mse",
           &a.options.ranges},
          {"--dynamic", "", "Have int8 scale activations at run time, and only measure on the samples",
           &a.options.dynamic},
          {"--keep", "LAYER", "A layer to leave as it is, with * as a wildcard; may be repeated",
           &a.options.keep},
          {"--draw", "FILE", "Draw each layer's share of the error: .html, .svg or .dot", &a.picture},
          shape_option(&a.shapes),
          {"--threads", "N", "The most threads to use (default: every available CPU)", &a.options.threads},
          {"--plugin", "FILE", "A shared library of operators to load; may be repeated", &a.plugins},
          {"--external-data", "", "Put the weights in a file beside the result", &a.external_data},
          {"--json", "", "Print JSON", &a.json},
      }),
      [arguments] { return run(*arguments); }};
}

}  // namespace tensorgraft::cli
