#pragma once

#include "profile/summary.h"

namespace tensorgraft::profiling {

/// Only those that the figures support, the most promising first.
std::vector<Suggestion> suggestions_for(const Subject& subject, const Profile& profile,
                                        const std::optional<MachinePeaks>& peaks);
std::vector<Suggestion> suggestions_for(const GenerationProfile& generation,
                                        const std::optional<MachinePeaks>& peaks);

}  // namespace tensorgraft::profiling
