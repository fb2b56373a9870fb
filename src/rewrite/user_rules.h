#pragma once

#include "rewrite/driver.h"
#include "tensorgraft/rule.h"

namespace tensorgraft {

/// The rule as the driver takes it, for this graph alone. Throws if it lacks a name or a function.
Rule adapt_rule(const Graph& graph, const RewriteRule& rule);

}  // namespace tensorgraft
