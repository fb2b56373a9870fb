#include "profile/shares.h"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include "core/fail.h"

namespace tensorgraft::profiling {
namespace {

double part_of_run(double seconds, const Profile& profile) {
  return profile.seconds > 0 ? seconds / profile.seconds : 0;
}

}  // namespace

std::vector<Share> shares_by(const Profile& profile, FunctionRef<std::string(const Profile::Step&)> key) {
  std::map<std::string, Share> totals;
  for (const Profile::Step& step : profile.steps) {
    Share& share = totals[key(step)];
    if (share.slowest == nullptr || step.seconds > share.slowest->seconds) share.slowest = &step;
    ++share.steps;
    share.seconds += step.seconds;
    share.flops += static_cast<double>(step.flops);
    share.bytes += static_cast<double>(step.bytes);
  }
  totals.erase("");
  std::vector<Share> shares;
  for (auto& [name, share] : totals) {
    share.key = name;
    share.fraction = part_of_run(share.seconds, profile);
    shares.push_back(share);
  }
  std::ranges::sort(shares, std::greater(), &Share::seconds);
  return shares;
}

double fraction_of(const Profile& profile, FunctionRef<bool(const Profile::Step&)> counts) {
  double seconds = 0;
  for (const Profile::Step& step : profile.steps) seconds += counts(step) ? step.seconds : 0;
  return part_of_run(seconds, profile);
}

std::optional<MachinePeaks> peaks_for(const Profile& profile, const std::string& device, int threads) {
  if (device != "cpu") return std::nullopt;
  // Some steps keep their weights themselves, and a Loop's steps count theirs on every trip.
  size_t weights = profile.weight_bytes;
  if (weights == 0) {
    for (const Profile::Step& step : profile.steps) weights += step.weight_bytes;
  }
  return MachinePeaks::measure(Threads(threads), weights + profile.arena_bytes);
}

double arithmetic_peak(const MachinePeaks& peaks, std::string_view precision) {
  return precision == "int8"       ? peaks.int8_per_second
         : precision == "bfloat16" ? peaks.bfloat16_per_second
                                   : peaks.flops_per_second;
}

Bottleneck bottleneck_of(const Profile::Step& step, const MachinePeaks& peaks) {
  if (step.flops == 0) return Bottleneck::kValues;
  const double multiplying = static_cast<double>(step.flops) / arithmetic_peak(peaks, step.precision);
  if (static_cast<double>(step.bytes) / peaks.bytes_per_second <= multiplying) return Bottleneck::kArithmetic;
  return 2 * step.weight_bytes >= step.bytes ? Bottleneck::kWeights : Bottleneck::kValues;
}

std::vector<MissedFusion> missed_fusions(const Profile& profile, const std::vector<NearMiss>& misses,
                                         const std::optional<MachinePeaks>& peaks) {
  const auto at_stake = [&](const Profile::Step* step) {
    if (step->flops == 0 || !peaks) return step->seconds;
    return std::min(step->seconds,
                    static_cast<double>(step->bytes - step->weight_bytes) / peaks->bytes_per_second);
  };
  std::unordered_map<std::string_view, const Profile::Step*> steps;
  for (const Profile::Step& step : profile.steps) {
    if (step.type == kTransferStep) continue;
    steps[step.name] = &step;
    for (const std::string& node : step.nodes) steps.emplace(node, &step);
  }
  std::map<std::string_view, MissedFusion> by_pass;
  std::set<std::pair<std::string_view, const Profile::Step*>> counted;
  for (const NearMiss& miss : misses) {
    const auto found = steps.find(miss.node);
    if (found == steps.end() || !counted.emplace(miss.pass, found->second).second) continue;
    MissedFusion& fusion = by_pass[miss.pass];
    if (fusion.costliest == nullptr || at_stake(found->second) > at_stake(steps.at(fusion.costliest->node)))
      fusion.costliest = &miss;
    ++fusion.places;
    fusion.fraction += part_of_run(at_stake(found->second), profile);
  }
  std::vector<MissedFusion> fusions;
  for (const auto& [pass, fusion] : by_pass) fusions.push_back(fusion);
  std::ranges::sort(fusions, std::greater(), &MissedFusion::fraction);
  return fusions;
}

std::string percent_text(double fraction) {
  return fraction < 0.01 ? "under 1%" : fmt::format("{:.0f}%", 100 * fraction);
}

}  // namespace tensorgraft::profiling
