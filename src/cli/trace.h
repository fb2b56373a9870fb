#pragma once

#include <string>

#include "tensorgraft/profile.h"

namespace tensorgraft::cli {

/// Writes the events in Chrome's trace-event format, which Perfetto opens.
void write_trace(const Profile& profile, const std::string& path);

}  // namespace tensorgraft::cli
