#pragma once

#include "profile/summary.h"

namespace tensorgraft::cli {

/// Tables of the memory, the peaks, the operators and the slowest steps. `title` names the run, and `most`
/// bounds each table's rows. There are peaks only on the CPU.
std::string details_text(const std::string& title, const Profile& profile,
                         const std::optional<MachinePeaks>& peaks, const std::string& device, size_t most);
/// The same for a decoding step and for the prompt.
std::string details_text(const profiling::GenerationProfile& generation,
                         const std::optional<MachinePeaks>& peaks, size_t most);

/// So many rows unless the user says otherwise.
inline constexpr int kUsualRows = 10;

}  // namespace tensorgraft::cli
