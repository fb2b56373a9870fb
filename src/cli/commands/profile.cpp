#include <algorithm>
#include <map>
#include <memory>
#include <optional>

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

constexpr std::string_view kTransfer = "(transfer)";

std::string place_of(const Profile::Step& step) { return step.type == kTransfer ? "" : step.device; }

Json step_json(const Profile::Step& step) {
  Json nodes = Json::array();
  for (const std::string& node : step.nodes) nodes.push(node);
  return Json::object({{"name", step.name},
                       {"type", step.type},
                       {"device", step.device},
                       {"nodes", nodes},
                       {"ms", step.seconds * 1e3},
                       {"flops", step.flops},
                       {"bytes", step.bytes}});
}

void print_steps(std::string_view title, std::vector<Profile::Step> steps, size_t most, double total,
                 const std::optional<MachinePeaks>& peaks) {
  std::sort(steps.begin(), steps.end(), [](const auto& a, const auto& b) { return a.seconds > b.seconds; });
  steps.resize(std::min(steps.size(), most));
  constexpr int kDeviceColumn = 4;
  Rows rows = {{"time", "share", "GFLOP/s", "GB/s", "device", "operator", ""}};
  for (const Profile::Step& step : steps) {
    const auto rate = [&](int64_t amount, double MachinePeaks::*peak) {
      const double per_second = static_cast<double>(amount) / step.seconds;
      const std::string share = peaks ? fmt::format(" ({:.0f}%)", 100 * per_second / (*peaks).*peak) : "";
      return amount == 0 ? "" : fmt::format("{:.1f}{}", per_second / 1e9, share);
    };
    rows.push_back({duration_text(step.seconds * 1e3), fmt::format("{:.1f}%", 100 * step.seconds / total),
                    rate(step.flops, &MachinePeaks::flops_per_second),
                    rate(step.bytes, &MachinePeaks::bytes_per_second), place_of(step), step.type,
                    step.nodes.size() > 1 ? fmt::format("{} and {} more", step.name, step.nodes.size() - 1)
                                          : step.name});
  }
  // Only a run on the CPU alone has peaks.
  for (size_t i = 0; peaks && i < rows.size(); ++i) rows[i].erase(rows[i].begin() + kDeviceColumn);
  if (!steps.empty()) print_table(title, rows);
}

std::vector<Profile::Step> by_operator(const Profile& profile) {
  std::map<std::pair<std::string, std::string>, std::vector<const Profile::Step*>> groups;
  for (const Profile::Step& step : profile.steps) groups[{step.type, place_of(step)}].push_back(&step);
  std::vector<Profile::Step> totals;
  for (const auto& [key, steps] : groups) {
    Profile::Step& total = totals.emplace_back(
        Profile::Step{.name = fmt::format("x {}", steps.size()), .type = key.first, .device = key.second});
    for (const Profile::Step* step : steps) {
      total.seconds += step->seconds;
      total.flops += step->flops;
      total.bytes += step->bytes;
    }
  }
  return totals;
}

/// How much of the work went to the device, and what was copied to and from it.
void print_placement(const Profile& profile, const std::string& device, size_t most) {
  int64_t steps = 0, steps_there = 0, flops = 0, flops_there = 0;
  uint64_t copied = 0;
  std::multimap<int64_t, const Profile::Step*, std::greater<>> by_size;
  for (const Profile::Step& step : profile.steps) {
    if (step.type == kTransfer) {
      copied += step.bytes;
      by_size.emplace(step.bytes, &step);
    } else if (!step.name.empty()) {
      ++steps;
      steps_there += step.device == device ? 1 : 0;
      flops += step.flops;
      flops_there += step.device == device ? step.flops : 0;
    }
  }
  Rows rows = {{"steps", fmt::format("{} of {}", steps_there, steps)}};
  if (flops > 0) {
    rows.push_back(
        {"products and convolutions",
         fmt::format("{:.1f}%", 100 * static_cast<double>(flops_there) / static_cast<double>(flops))});
  }
  rows.push_back({"copied to and from it", bytes_text(copied)});
  print_table("On " + device, rows);
  Rows copies;
  for (const auto& [bytes, step] : by_size) {
    if (copies.size() < most)
      copies.push_back({bytes_text(bytes), duration_text(step->seconds * 1e3), step->name});
  }
  print_table("Largest copies, and the steps that they served", copies);
}

int profile(const Arguments& arguments) {
  const Workload workload(arguments);
  const Profile profile = workload.typical_profile(arguments.runs);
  std::optional<MachinePeaks> peaks;
  if (arguments.device == "cpu")
    peaks = MachinePeaks::measure(Threads(workload.threads()), profile.weight_bytes + profile.arena_bytes);
  if (!arguments.trace.empty()) write_trace(profile, arguments.trace);
  if (arguments.json) {
    Json steps = Json::array();
    for (const Profile::Step& step : profile.steps) steps.push(step_json(step));
    Json json = workload.json();
    json.set("run_ms", profile.seconds * 1e3);
    json.set("weight_bytes", profile.weight_bytes);
    json.set("arena_bytes", profile.arena_bytes);
    json.set("peak_flops_per_second", peaks ? Json(peaks->flops_per_second) : Json());
    json.set("peak_bytes_per_second", peaks ? Json(peaks->bytes_per_second) : Json());
    json.set("steps", steps);
    print(json.text());
    return kSuccess;
  }
  workload.print_inputs();
  Rows totals = {{"time", duration_text(profile.seconds * 1e3)},
                 {"packed weights", bytes_text(profile.weight_bytes)},
                 {"intermediate values", bytes_text(profile.arena_bytes)}};
  if (peaks) {
    totals.push_back(
        {"this machine's peaks", fmt::format("{:.0f} GFLOP/s, and {:.0f} GB/s over this much memory",
                                             peaks->flops_per_second / 1e9, peaks->bytes_per_second / 1e9)});
  }
  print_table(fmt::format("One run ({})", workload.settings_text()), totals);
  if (!peaks) print_placement(profile, arguments.device, arguments.top);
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
