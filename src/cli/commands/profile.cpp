#include <algorithm>
#include <map>
#include <memory>

#include "cli/trace.h"
#include "cli/workload.h"
#include "core/fail.h"
#include "cpu/machine_peaks.h"

namespace tensorgraft::cli {
namespace {

struct Arguments : WorkloadArguments {
  int runs = 5;
  int top = 20;
  bool passes = false;
  std::string trace;
};

Json step_json(const Profile::Step& step) {
  Json nodes = Json::array();
  for (const std::string& node : step.nodes) nodes.push(node);
  return Json::object({{"name", step.name},
                       {"type", step.type},
                       {"nodes", nodes},
                       {"ms", step.seconds * 1e3},
                       {"flops", step.flops},
                       {"bytes", step.bytes}});
}

void print_steps(std::string_view title, std::vector<Profile::Step> steps, size_t most, double total,
                 const MachinePeaks& peaks) {
  std::sort(steps.begin(), steps.end(), [](const auto& a, const auto& b) { return a.seconds > b.seconds; });
  steps.resize(std::min(steps.size(), most));
  Rows rows = {{"time", "share", "GFLOP/s", "GB/s", "operator", ""}};
  for (const Profile::Step& step : steps) {
    const auto rate = [&](int64_t amount, double peak) {
      const double per_second = static_cast<double>(amount) / step.seconds;
      return amount == 0 ? "" : fmt::format("{:.1f} ({:.0f}%)", per_second / 1e9, 100 * per_second / peak);
    };
    rows.push_back({duration_text(step.seconds * 1e3), fmt::format("{:.1f}%", 100 * step.seconds / total),
                    rate(step.flops, peaks.flops_per_second), rate(step.bytes, peaks.bytes_per_second),
                    step.type,
                    step.nodes.size() > 1 ? fmt::format("{} and {} more", step.name, step.nodes.size() - 1)
                                          : step.name});
  }
  if (!steps.empty()) print_table(title, rows);
}

std::vector<Profile::Step> by_operator(const Profile& profile) {
  std::map<std::string, std::vector<const Profile::Step*>> groups;
  for (const Profile::Step& step : profile.steps) groups[step.type].push_back(&step);
  std::vector<Profile::Step> totals;
  for (const auto& [type, steps] : groups) {
    Profile::Step& total = totals.emplace_back(Profile::Step{fmt::format("x {}", steps.size()), type});
    for (const Profile::Step* step : steps) {
      total.seconds += step->seconds;
      total.flops += step->flops;
      total.bytes += step->bytes;
    }
  }
  return totals;
}

int profile(const Arguments& arguments) {
  const Workload workload(arguments);
  const Profile profile = workload.typical_profile(arguments.runs);
  const MachinePeaks peaks =
      MachinePeaks::measure(Threads(workload.threads()), profile.weight_bytes + profile.arena_bytes);
  if (!arguments.trace.empty()) write_trace(profile, arguments.trace);
  if (arguments.json) {
    Json steps = Json::array();
    for (const Profile::Step& step : profile.steps) steps.push(step_json(step));
    Json json = workload.json();
    json.set("run_ms", profile.seconds * 1e3);
    json.set("weight_bytes", profile.weight_bytes);
    json.set("arena_bytes", profile.arena_bytes);
    json.set("peak_flops_per_second", peaks.flops_per_second);
    json.set("peak_bytes_per_second", peaks.bytes_per_second);
    json.set("steps", steps);
    print(json.text());
    return kSuccess;
  }
  workload.print_inputs();
  print_table(
      fmt::format("One run ({})", workload.settings_text()),
      {{"time", duration_text(profile.seconds * 1e3)},
       {"packed weights", bytes_text(profile.weight_bytes)},
       {"intermediate values", bytes_text(profile.arena_bytes)},
       {"this machine's peaks", fmt::format("{:.0f} GFLOP/s, and {:.0f} GB/s over this much memory",
                                            peaks.flops_per_second / 1e9, peaks.bytes_per_second / 1e9)}});
  if (arguments.passes) print(workload.report().text());
  print_steps("By operator", by_operator(profile), arguments.top, profile.seconds, peaks);
  print_steps("Slowest steps", profile.steps, arguments.top, profile.seconds, peaks);
  return kSuccess;
}

}  // namespace

Command profile_command() {
  const auto arguments = std::make_shared<Arguments>();
  return {"profile",
          "Show where a run's time goes",
          {"profile model.onnx inputs.npz --trace trace.json"},
          arguments->options({
              {"--runs", "N", "Show the median of this many runs (default 5)", &arguments->runs},
              {"--top", "N", "The most rows in each table (default 20)", &arguments->top},
              {"--passes", "", "Say which of the engine's passes fired, and which nearly did",
               &arguments->passes},
              {"--trace", "FILE", "Write a trace that opens in Perfetto", &arguments->trace},
          }),
          [arguments] { return profile(*arguments); }};
}

}  // namespace tensorgraft::cli
