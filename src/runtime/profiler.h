#pragma once

#include "runtime/program.h"
#include "tensorgraft/profile.h"

namespace tensorgraft {

/// As `Program::run`, and fills in the profile.
std::vector<Datum> run_profiled(const Program& program, std::vector<SlotValue> arguments, Profile& profile);

}  // namespace tensorgraft
