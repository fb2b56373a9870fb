#include "cli/profile_text.h"

#include <algorithm>
#include <map>

#include "cli/terminal.h"
#include "core/fail.h"

namespace tensorgraft::cli {
namespace {

using profiling::kTransferStep;

std::string place_of(const Profile::Step& step) { return step.type == kTransferStep ? "" : step.device; }

std::string steps_table(std::string_view title, std::vector<Profile::Step> steps, size_t most, double total,
                        const std::optional<MachinePeaks>& peaks) {
  std::ranges::sort(steps, std::greater(), &Profile::Step::seconds);
  steps.resize(std::min(steps.size(), most));
  // Only a run on the CPU alone has peaks.
  Rows rows = {{"time", "share", "GFLOP/s", "GB/s", peaks ? "precision" : "device", "operator", ""}};
  for (const Profile::Step& step : steps) {
    const auto rate = [&](int64_t amount, double peak) {
      const double per_second = static_cast<double>(amount) / step.seconds;
      const std::string share = peak > 0 ? fmt::format(" ({:.0f}%)", 100 * per_second / peak) : "";
      return amount == 0 ? "" : fmt::format("{:.1f}{}", per_second / 1e9, share);
    };
    rows.push_back({duration_text(step.seconds * 1e3), fmt::format("{:.1f}%", 100 * step.seconds / total),
                    rate(step.flops, peaks ? profiling::arithmetic_peak(*peaks, step.precision) : 0),
                    rate(step.bytes, peaks ? peaks->bytes_per_second : 0),
                    peaks ? step.precision : place_of(step),
                    step.type + (step.is_reference ? " (reference)" : ""),
                    step.nodes.size() > 1 ? fmt::format("{} and {} more", step.name, step.nodes.size() - 1)
                                          : step.name});
  }
  return steps.empty() ? "" : table_text(title, rows);
}

std::vector<Profile::Step> by_operator(const Profile& profile) {
  const auto kind_of = [](const Profile::Step& step) {
    return fmt::format("{} {} {} {}", step.type, place_of(step), step.precision, step.is_reference);
  };
  std::vector<Profile::Step> totals;
  for (const profiling::Share& share : profiling::shares_by(profile, kind_of)) {
    Profile::Step& total = totals.emplace_back(*share.slowest);
    total.name = fmt::format("x {}", share.steps);
    total.nodes.clear();
    total.seconds = share.seconds;
    total.flops = static_cast<int64_t>(share.flops);
    total.bytes = static_cast<int64_t>(share.bytes);
  }
  return totals;
}

/// How much of the work went to the device, and what was copied to and from it.
std::string placement_tables(const Profile& profile, const std::string& device, size_t most) {
  int64_t steps = 0, steps_there = 0, flops = 0, flops_there = 0;
  uint64_t copied = 0;
  std::multimap<int64_t, const Profile::Step*, std::greater<>> by_size;
  for (const Profile::Step& step : profile.steps) {
    if (step.type == kTransferStep) {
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
  Rows copies;
  for (const auto& [bytes, step] : by_size) {
    if (copies.size() < most)
      copies.push_back({bytes_text(bytes), duration_text(step->seconds * 1e3), step->name});
  }
  return table_text("On " + device, rows) +
         table_text("Largest copies, and the steps that they served", copies);
}

}  // namespace

std::string details_text(const std::string& title, const Profile& profile,
                         const std::optional<MachinePeaks>& peaks, const std::string& device, size_t most) {
  Rows totals = {{"time", duration_text(profile.seconds * 1e3)},
                 {"packed weights", bytes_text(profile.weight_bytes)},
                 {"intermediate values", bytes_text(profile.arena_bytes)}};
  if (peaks) {
    const std::string narrow = peaks->bfloat16_per_second > 0
                                   ? fmt::format(", {:.0f} in bfloat16", peaks->bfloat16_per_second / 1e9)
                                   : "";
    totals.push_back({"peak arithmetic",
                      fmt::format("{:.0f} GFLOP/s in float32{} and {:.0f} in int8",
                                  peaks->flops_per_second / 1e9, narrow, peaks->int8_per_second / 1e9)});
    totals.push_back(
        {"peak bandwidth", fmt::format("{:.0f} GB/s over this much memory", peaks->bytes_per_second / 1e9)});
  }
  return table_text(title, totals) + (peaks ? "" : placement_tables(profile, device, most)) +
         steps_table("By operator", by_operator(profile), most, profile.seconds, peaks) +
         steps_table("Slowest steps", profile.steps, most, profile.seconds, peaks);
}

std::string details_text(const profiling::GenerationProfile& generation,
                         const std::optional<MachinePeaks>& peaks, size_t most) {
  const std::string& device = generation.subject.options.device;
  return details_text("One decoding step", generation.step.profile, peaks, device, most) + "\n" +
         details_text(fmt::format("The prompt of {} tokens", generation.prompt_tokens),
                      generation.prompt.profile, peaks, device, most);
}

}  // namespace tensorgraft::cli
