#pragma once

// Rules that read and write only standard operators. Each function is in the file of its name.

#include "rewrite/driver.h"

namespace tensorgraft {

void add_no_op_rules(Rules& rules);
void add_shape_rules(Rules& rules);
void add_folding_rules(Rules& rules);
void add_activation_rules(Rules& rules);
void add_normalization_rules(Rules& rules);
void add_convolution_rules(Rules& rules);
void add_half_precision_rules(Rules& rules);

}  // namespace tensorgraft
