#pragma once

// Rules that serve the tuned engine. Each function is in the file of its name.

#include "rewrite/driver.h"

namespace tensorgraft {

/// Replaces operators that the engine has no step for by their expansions.
void add_expansion_rules(Rules& rules);
/// Makes Dense and FusedConv, and grows their epilogues.
void add_epilogue_rules(Rules& rules);
void add_attention_rules(Rules& rules);
/// Makes MoeGate.
void add_moe_rules(Rules& rules);
/// Makes MatMulIntegerToFloat.
void add_integer_product_rules(Rules& rules);

}  // namespace tensorgraft
