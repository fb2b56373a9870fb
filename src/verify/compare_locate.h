#pragma once

#include <optional>

#include "verify/compare_sides.h"
#include "verify/compare_tensors.h"

namespace tensorgraft {

/// What one side was fed and what it gave at the output that differs.
struct Witness {
  const Side& side;
  Feeds feeds;
  size_t output = 0;
  Datum result;
};

/// The earliest value on the way to that output which both sides name, and which differs. Within a Loop it is
/// the earliest in the first iteration that differs.
std::optional<Difference> first_difference(const Witness& reference, const Witness& candidate,
                                           Tolerance tolerance);

/// Replays the rewrites that lead from the reference to the candidate, and bisects for the one that breaks
/// the output. Sets nothing unless the whole replay gives the candidate's result.
void find_culprit(const Witness& reference, const Witness& candidate, const CompareOptions& options,
                  Comparison& comparison);

}  // namespace tensorgraft
