#pragma once

// The sentences of a summary's sections. Each function gives none if there is nothing to say.

#include "profile/shares.h"
#include "profile/subject.h"

namespace tensorgraft::profiling {

using Sentences = std::vector<std::string>;

/// The operators, and the parts of the model, that take most of the time.
Sentences time_findings(const Profile& profile);
/// Each kind of work beside what limits it.
Sentences peak_findings(const Profile& profile, const std::optional<MachinePeaks>& peaks);
Sentences fusion_findings(const Profile& profile, const Subject& subject,
                          const std::optional<MachinePeaks>& peaks);
/// What ran on reference kernels, or on the host when a GPU was asked for.
Sentences fallback_findings(const Profile& profile, const Subject& subject);

}  // namespace tensorgraft::profiling
