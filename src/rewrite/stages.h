#pragma once

#include <string>
#include <vector>

#include "rewrite/driver.h"

namespace tensorgraft {

/// Rules that are applied until nothing changes. A stage settles before the next starts, as a Conv that is
/// already fused could no longer take a BatchNormalization into its weights.
struct Stage {
  Rules rules;
  OpsetLimit limit;
  /// Whether common subexpressions are merged after each walk.
  bool merges = true;
  /// Rules that are offered each node just once, first. If there are some and none applies, the stage is
  /// over.
  Rules opening;
};

using Stages = std::vector<Stage>;

/// The name of every pass, in the order in which they are first tried.
std::vector<std::string> pass_names(const Stages& stages);

/// Takes out the passes that `is_wanted` declines.
void keep_passes(Stages& stages, FunctionRef<bool(const std::string&)> is_wanted);

/// Leaves every type inferred and no dead code.
void run_stages(Block& main, const Stages& stages, RewriteReport& report);

}  // namespace tensorgraft
