#include <memory>

#include "cli/import_arguments.h"
#include "cli/json.h"
#include "cli/terminal.h"
#include "core/fail.h"
#include "formats/atomic_file.h"
#include "tensorgraft/opset.h"

namespace tensorgraft::cli {
namespace {

struct Arguments {
  std::string model;
  ImportArguments import;
  std::string output;
  int version = -1;
  bool external_data = false;
  bool json = false;
};

int run(const Arguments& arguments) {
  if (arguments.output.empty() || arguments.version < 0)
    fail("-o FILE and --to VERSION are needed; see `tensorgraft raise-opset --help`");
  { const AtomicFile never_committed(arguments.output); }
  int old = 0;
  {
    const InterruptScope interrupt_scope;
    const Progress progress("Raising the opset");
    const Graph graph = load(arguments.model, arguments.import.parse());
    old = raise_opset(graph, arguments.version);
    InterruptScope::check();
    graph.save(arguments.output, {.external_data = arguments.external_data});
  }
  if (arguments.json) {
    print(Json::object({{"before", old}, {"after", arguments.version}, {"output", arguments.output}}).text());
  } else {
    print_line(old == arguments.version
                   ? fmt::format("The opset was {} already", old)
                   : fmt::format("Raised the opset from {} to {}", old, arguments.version));
    print_line("Saved to " + arguments.output);
  }
  return kSuccess;
}

}  // namespace

Command raise_opset_command() {
  const auto arguments = std::make_shared<Arguments>();
  Arguments& a = *arguments;
  return {"raise-opset",
          "Move a model to a newer version of ONNX's operators",
          {"raise-opset old.onnx -o new.onnx --to 17"},
          a.import.options(
              {{"model", "FILE", "The ONNX model or TensorFlow graph", &a.model},
               {"-o,--output", "FILE", "Where to save the result; it may be the model itself", &a.output},
               {"--to", "VERSION", "The opset to move to", &a.version},
               {"--external-data", "", "Put the weights in a file beside the result", &a.external_data},
               {"--json", "", "Print JSON", &a.json}}),
          [arguments] { return run(*arguments); }};
}

}  // namespace tensorgraft::cli
