#pragma once

// Rules that read and write only standard operators. Each function is in the file of its name.

#include "rewrite/driver.h"

namespace tensorgraft {

/// For a Session, folding saves time. For a file it must not cost space, nor undo a quantisation.
enum class Folding { kForRunning, kForSaving };

void add_no_op_rules(Rules& rules);
void add_shape_rules(Rules& rules);
void add_folding_rules(Rules& rules, Folding folding);
/// Turns Constant nodes into the constants that patterns look for.
Rule lift_constants();
void add_activation_rules(Rules& rules);
void add_normalization_rules(Rules& rules);
void add_convolution_rules(Rules& rules);
void add_gemm_rules(Rules& rules);
void add_half_precision_rules(Rules& rules);

}  // namespace tensorgraft
