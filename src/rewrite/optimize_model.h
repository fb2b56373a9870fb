#pragma once

#include "ir/model.h"
#include "rewrite/report.h"

namespace tensorgraft {

/// `optimize`, for a caller that limits the rewrites through `report`.
void optimize_model(Model& model, const OptimizeOptions& options, RewriteReport& report);

}  // namespace tensorgraft
