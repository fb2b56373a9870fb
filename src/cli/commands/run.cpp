#include <memory>
#include <set>

#include "cli/summary.h"
#include "cli/workload.h"
#include "core/fail.h"
#include "formats/atomic_file.h"
#include "formats/file_contents.h"
#include "formats/npy/npy.h"
#include "formats/npy/npz.h"

namespace tensorgraft::cli {
namespace {

struct Arguments : WorkloadArguments {
  std::string save;
};

/// Finds out before a long run that its results would have nowhere to go.
void check_destination(const std::string& path) {
  if (!has_extension(path, ".npz") && !has_extension(path, ".npy")) {
    fail("--save {} must end in .npz, or in .npy for a single tensor", path);
  }
  const AtomicFile never_committed(path);
}

void save(const std::string& path, const Outputs& outputs) {
  NamedTensors arrays;
  std::set<std::string> seen;
  for (const auto& [name, datum] : outputs) {
    if (!seen.insert(name).second) continue;
    if (datum.is_tensor()) arrays.emplace_back(name, datum.tensor());
    for (size_t i = 0; datum.is_sequence() && i < datum.sequence().size(); ++i) {
      arrays.emplace_back(fmt::format("{}[{}]", name, i), datum.sequence()[i]);
    }
  }
  if (has_extension(path, ".npz")) return write_npz(path, arrays);
  if (arrays.size() != 1) {
    fail("{} can hold one tensor but there are {}; save to .npz or choose one with --output", path,
         arrays.size());
  }
  write_npy(path, arrays[0].second);
}

int run(const Arguments& arguments) {
  if (!arguments.save.empty()) check_destination(arguments.save);
  const Workload workload(arguments);
  Outputs outputs;
  double milliseconds = 0;
  {
    const Progress progress("Running");
    const Stopwatch running;
    outputs = workload.run();
    milliseconds = running.milliseconds();
    InterruptScope::check();
    if (!arguments.save.empty()) save(arguments.save, outputs);
  }

  if (arguments.json) {
    Json summaries = Json::array();
    for (const auto& [name, datum] : outputs) summaries.push(summary_json(name, datum));
    Json json = workload.json();
    json.set("run_ms", milliseconds);
    json.set("outputs", summaries);
    print(json.text());
    return kSuccess;
  }
  workload.print_inputs();
  print_line("Outputs");
  for (const auto& [name, datum] : outputs) print_summary(name, datum);
  print_line(fmt::format("Ran in {} ({})", duration_text(milliseconds), workload.settings_text()));
  if (!arguments.save.empty()) print_line("Saved to " + arguments.save);
  return kSuccess;
}

}  // namespace

Command run_command() {
  const auto arguments = std::make_shared<Arguments>();
  return {
      "run",
      "Run a model once and print or save its outputs",
      {"run model.onnx inputs.npz --save outputs.npz",
       "run model.onnx x=image.npy --output /conv1/Conv_output_0", "run model.onnx --shape input_ids=1,128"},
      arguments->options(
          {{"--save", "FILE", "Write the outputs to an .npz file, or one to .npy", &arguments->save}}),
      [arguments] { return run(*arguments); }};
}

}  // namespace tensorgraft::cli
