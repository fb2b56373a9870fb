#include "tensorgraft/optimize.h"

#include <algorithm>
#include <memory>

#include "cli/comparison.h"
#include "cli/import_arguments.h"
#include "cli/input_arguments.h"
#include "cli/terminal.h"
#include "cli/workload.h"
#include "core/fail.h"
#include "formats/atomic_file.h"
#include "tensorgraft/edit.h"

namespace tensorgraft::cli {
namespace {

struct Arguments : ComparisonArguments {
  std::vector<std::string> model;
  ImportArguments import;
  std::string output;
  OptimizeOptions options;
  std::vector<std::string> fixed;
  bool check = false;
  bool list = false;
  bool external_data = false;
  bool json = false;
};

Json counts_json(const std::map<std::string, int>& counts) {
  Json json = Json::object();
  for (const auto& [name, count] : counts) json.set(name, count);
  return json;
}

Json report_json(const OptimizeReport& report) {
  Json near_misses = Json::array();
  for (const NearMiss& miss : report.near_misses) {
    near_misses.push(Json::object({{"pass", miss.pass}, {"node", miss.node}, {"reason", miss.reason}}));
  }
  return Json::object({{"before", counts_json(report.before)},
                       {"after", counts_json(report.after)},
                       {"fired", counts_json(report.fired)},
                       {"near_misses", near_misses}});
}

int list_passes(const Arguments& arguments) {
  Json names = Json::array();
  for (const std::string& name : optimize_passes(arguments.options)) {
    arguments.json ? names.push(name) : print_line(name);
  }
  if (arguments.json) print(Json::object({{"passes", names}}).text());
  return kSuccess;
}

/// Each name is that of an input, or of a dimension.
void fix_sizes(const Graph& graph, const std::vector<std::string>& arguments) {
  for (const auto& [name, sizes] : parse_shapes(arguments, "--fix")) {
    const std::vector<ValueInfo> inputs = graph.inputs();
    const auto input = std::ranges::find(inputs, name, &ValueInfo::name);
    if (input == inputs.end()) {
      if (sizes.size() != 1) fail("--fix {}: there is no such input, and a dimension takes one size", name);
      fix_dimension(graph, name, sizes[0]);
      continue;
    }
    const auto fits = [](const Dimension& declared, int64_t size) {
      return std::holds_alternative<std::string>(declared) || std::get<int64_t>(declared) == size;
    };
    if (input->is_sequence || (input->shape && !std::ranges::equal(*input->shape, sizes, fits)))
      fail("--fix {}: that shape does not fit the input; `tensorgraft inspect` shows its own", name);
    declare(find_value(graph, name), input->dtype, std::vector<Dimension>(sizes.begin(), sizes.end()));
  }
}

int run(Arguments arguments) {
  if (arguments.list) return list_passes(arguments);
  if (arguments.model.size() != 1 || arguments.output.empty()) {
    fail("one model and -o FILE are needed; see `tensorgraft optimize --help`");
  }
  const bool has_check_options =
      !arguments.inputs.empty() || !arguments.shapes.empty() || arguments.rtol >= 0 || arguments.atol >= 0;
  if (has_check_options && !arguments.check)
    fail("inputs, shapes and tolerances are for --check, which is not given");
  OptimizeOptions& options = arguments.options;
  options.skip = split_at_commas(options.skip);
  options.only = split_at_commas(options.only);
  { const AtomicFile never_committed(arguments.output); }

  OptimizeReport report;
  std::optional<Comparison> comparison;
  {
    const InterruptScope interrupt_scope;
    const Progress progress("Optimising");
    const Graph original = load(arguments.model[0], arguments.import.parse());
    fix_sizes(original, arguments.fixed);
    const Graph graph = arguments.check ? copy(original) : original;
    report = optimize(graph, options);
    if (arguments.check) {
      progress.show("Checking");
      CompareOptions compare_options = arguments.compare_options(original);
      compare_options.optimized_with = options;
      comparison = compare(original, graph, compare_options);
    }
    InterruptScope::check();
    progress.show("Saving");
    if (!comparison || comparison->agree)
      graph.save(arguments.output, {.external_data = arguments.external_data});
  }
  const bool is_saved = !comparison || comparison->agree;
  if (arguments.json) {
    Json json = report_json(report);
    json.set("check", comparison ? comparison_json(*comparison) : Json());
    json.set("output", is_saved ? Json(arguments.output) : Json());
    print(json.text());
  } else {
    print_lines(report.text());
    if (comparison) print_lines(comparison->text());
    print_line(is_saved ? "Saved to " + arguments.output : "Nothing was saved");
  }
  return is_saved ? kSuccess : kCheckFailed;
}

}  // namespace

Command optimize_command() {
  const auto arguments = std::make_shared<Arguments>();
  OptimizeOptions& options = arguments->options;
  return {
      "optimize",
      "Simplify a model and save it",
      {"optimize model.onnx -o small.onnx", "optimize model.onnx -o fast.onnx --fuse --check",
       "optimize model.onnx -o small.onnx --skip gelu,layer_norm"},
      arguments->after(arguments->import.options(
          {{"model", "FILE", "The ONNX model or TensorFlow graph", &arguments->model},
           {"-o,--output", "FILE", "Where to save the result; it may be the model itself",
            &arguments->output},
           {"--fuse", "", "Add fused operators, with functions that define them", &options.fuse},
           {"--target", "NAME", "The operators to write: onnx (the model's own opsets), onnx23 or ascend",
            &options.target},
           {"--trust-dimensions", "", "Take input dimensions of one name to be equal",
            &options.trust_dimensions},
           {"--fix", "NAME=SIZES", "Fix a dimension's size (batch=1) or an input's shape (x=1,3,224,224)",
            &arguments->fixed},
           {"--skip", "PASSES", "Passes to leave out, separated by commas", &options.skip},
           {"--only", "PASSES", "The only passes to run", &options.only},
           {"--list", "", "List the passes and exit", &arguments->list},
           {"--external-data", "", "Put the weights in a file beside the result", &arguments->external_data},
           {"--json", "", "Print JSON", &arguments->json},
           {"--check", "", "Compare the result with the model, under the options below, before saving",
            &arguments->check}})),
      [arguments] { return run(*arguments); }};
}

}  // namespace tensorgraft::cli
