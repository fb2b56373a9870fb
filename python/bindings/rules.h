#pragma once

#include <vector>

#include "bindings.h"
#include "tensorgraft/rule.h"

namespace tensorgraft::python {

/// tg.Rule, tg.Match and what tensorgraft.pattern exports.
void bind_rules(nb::module_& module);

/// From an iterable of tg.Rule. They may be copied, called and destroyed only with the GIL held.
std::vector<RewriteRule> rules_from(nb::handle rules);

std::vector<std::string> pass_names_from(nb::handle names);

}  // namespace tensorgraft::python
