#include <memory>

#include "cli/comparison.h"
#include "cli/import_arguments.h"
#include "cli/terminal.h"
#include "core/fail.h"

namespace tensorgraft::cli {
namespace {

struct Arguments : ComparisonArguments {
  std::vector<std::string> models;
  std::string engines;
  std::string device = "cpu";
  bool allow_newer_opset = false;
  bool json = false;
};

void choose_engines(const std::string& names, CompareOptions& options) {
  const auto named = [&](const std::string& name) {
    if (name != "reference" && name != "tuned") {
      fail("--engines must be one or two of reference and tuned, separated by a comma, not '{}'", names);
    }
    return name == "tuned" ? Engine::kTuned : Engine::kReference;
  };
  const size_t comma = names.find(',');
  options.reference_engine = named(names.substr(0, comma));
  options.candidate_engine =
      comma == std::string::npos ? options.reference_engine : named(names.substr(comma + 1));
}

int run(const Arguments& arguments) {
  const std::vector<std::string>& models = arguments.models;
  if (models.empty() || models.size() > 2)
    fail("one or two models are needed; see `tensorgraft compare --help`");
  Comparison comparison;
  {
    const InterruptScope interrupt_scope;
    const Progress progress("Comparing");
    const LoadOptions loading = command_load_options(arguments.allow_newer_opset);
    const Graph reference = load(models[0], loading);
    const Graph candidate = models.size() == 2 ? load(models[1], loading) : reference;
    CompareOptions options = arguments.compare_options(reference);
    options.candidate_device = arguments.device;
    const char* usual = models.size() == 2 && arguments.device == "cpu" ? "reference" : "reference,tuned";
    choose_engines(arguments.engines.empty() ? usual : arguments.engines, options);
    comparison = compare(reference, candidate, options);
  }
  arguments.json ? print(comparison_json(comparison).text()) : print_lines(comparison.text());
  return comparison.agree ? kSuccess : kCheckFailed;
}

}  // namespace

Command compare_command() {
  const auto arguments = std::make_shared<Arguments>();
  return {
      "compare",
      "Compare two models, or one model on both engines",
      {"compare model.onnx small.onnx", "compare model.onnx small.onnx -i inputs.npz --atol 1e-4",
       "compare model.onnx --shape tokens=1,17,512"},
      arguments->after({{"models", "FILE", "The reference model, and the candidate", &arguments->models},
                        {"--engines", "NAMES",
                         "For each side (default: reference for two models, reference,tuned for one)",
                         &arguments->engines},
                        {"--device", "NAME", "Where the candidate runs, on the tuned engine (default cpu)",
                         &arguments->device},
                        newer_opset_option(&arguments->allow_newer_opset),
                        {"--json", "", "Print JSON", &arguments->json}}),
      [arguments] { return run(*arguments); }};
}

}  // namespace tensorgraft::cli
