#pragma once

// A profile's steps, added up in the ways that a summary speaks of.

#include <optional>
#include <string>
#include <vector>

#include "core/function_ref.h"
#include "cpu/machine_peaks.h"
#include "tensorgraft/optimize.h"
#include "tensorgraft/profile.h"

namespace tensorgraft::profiling {

inline constexpr std::string_view kBindingStep = "(binding)";
inline constexpr std::string_view kTransferStep = "(transfer)";

/// The totals of some steps.
struct Share {
  std::string key;
  const Profile::Step* slowest = nullptr;
  int steps = 0;
  double seconds = 0;
  double flops = 0;
  double bytes = 0;
  double fraction = 0;  ///< Of the run's time.
};

/// One for each key but the empty one, the slowest first.
std::vector<Share> shares_by(const Profile& profile, FunctionRef<std::string(const Profile::Step&)> key);
/// The part of the run's time that these steps take.
double fraction_of(const Profile& profile, FunctionRef<bool(const Profile::Step&)> counts);

/// Measures the CPU over as much memory as the profiled run used. There are none for another device.
std::optional<MachinePeaks> peaks_for(const Profile& profile, const std::string& device, int threads);
/// Of products in this precision.
double arithmetic_peak(const MachinePeaks& peaks, std::string_view precision);

/// What would take a step longest if the machine ran at its peaks.
enum class Bottleneck { kArithmetic, kWeights, kValues };
Bottleneck bottleneck_of(const Profile::Step& step, const MachinePeaks& peaks);

/// The places where one pass nearly fired.
struct MissedFusion {
  const NearMiss* costliest = nullptr;
  int places = 0;
  double fraction = 0;  ///< About how much of the run's time the fusion could save.
};

/// The costliest first. Nodes that did not run are left out. A product has to be worked out anyway, so of its
/// time only that of moving its values counts.
std::vector<MissedFusion> missed_fusions(const Profile& profile, const std::vector<NearMiss>& misses,
                                         const std::optional<MachinePeaks>& peaks);

/// "12%", or "under 1%".
std::string percent_text(double fraction);

}  // namespace tensorgraft::profiling
