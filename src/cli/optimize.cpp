#include "tensorgraft/optimize.h"

#include <memory>

#include "cli/workload.h"
#include "core/fail.h"
#include "formats/atomic_file.h"

namespace tensorgraft::cli {
namespace {

struct Arguments {
  std::vector<std::string> model;
  std::string output;
  OptimizeOptions options;
  bool list = false;
  bool external_data = false;
  bool json = false;
};

std::vector<std::string> split_at_commas(const std::vector<std::string>& arguments) {
  std::vector<std::string> names;
  for (const std::string& argument : arguments) {
    names.emplace_back();
    for (const char letter : argument)
      letter == ',' ? void(names.emplace_back()) : names.back().push_back(letter);
  }
  return names;
}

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

void print_lines(std::string_view text) {
  for (size_t end = 0; end != std::string_view::npos; text.remove_prefix(end + 1)) {
    end = text.find('\n');
    print_line(text.substr(0, end));
  }
}

int list_passes(const Arguments& arguments) {
  Json names = Json::array();
  for (const std::string& name : optimize_passes(arguments.options)) {
    arguments.json ? names.push(name) : print_line(name);
  }
  if (arguments.json) print(Json::object({{"passes", names}}).text());
  return kSuccess;
}

int run(Arguments arguments) {
  if (arguments.list) return list_passes(arguments);
  if (arguments.model.size() != 1 || arguments.output.empty()) {
    fail("one model and -o FILE are needed; see `tensorgraft optimize --help`");
  }
  OptimizeOptions& options = arguments.options;
  options.skip = split_at_commas(options.skip);
  options.only = split_at_commas(options.only);
  { const AtomicFile never_committed(arguments.output); }

  OptimizeReport report;
  {
    const InterruptScope interrupt_scope;
    const Progress progress("Optimising");
    const Graph graph = load(arguments.model[0]);
    report = optimize(graph, options);
    InterruptScope::check();
    progress.show("Saving");
    graph.save(arguments.output, {.external_data = arguments.external_data});
  }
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

Command optimize_command() {
  const auto arguments = std::make_shared<Arguments>();
  OptimizeOptions& options = arguments->options;
  return {
      "optimize",
      "Simplify a model and save it",
      {"optimize model.onnx -o small.onnx", "optimize model.onnx -o fast.onnx --fuse",
       "optimize model.onnx -o small.onnx --skip gelu,layer_norm"},
      {{"model", "FILE", "The ONNX model", &arguments->model},
       {"-o,--output", "FILE", "Where to save the result; it may be the model itself", &arguments->output},
       {"--fuse", "", "Add fused operators, with functions that define them", &options.fuse},
       {"--target", "NAME", "The operators to write (default onnx: the model's own opsets)", &options.target},
       {"--trust-dimensions", "", "Take input dimensions of one name to be equal", &options.trust_dimensions},
       {"--skip", "PASSES", "Passes to leave out, separated by commas", &options.skip},
       {"--only", "PASSES", "The only passes to run", &options.only},
       {"--list", "", "List the passes and exit", &arguments->list},
       {"--external-data", "", "Put the weights in a file beside the result", &arguments->external_data},
       {"--json", "", "Print JSON", &arguments->json}},
      [arguments] { return run(*arguments); }};
}

}  // namespace tensorgraft::cli
