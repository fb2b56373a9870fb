#pragma once

#include "rewrite/report.h"

namespace tensorgraft {

/// `optimize`, for a caller that limits the rewrites through `report`.
void optimize_model(const Graph& graph, const OptimizeOptions& options, RewriteReport& report);

}  // namespace tensorgraft
