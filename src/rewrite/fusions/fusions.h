#pragma once

// Rules that serve the tuned engine. Each function is in the file of its name.

#include "rewrite/driver.h"

namespace tensorgraft {

/// Replaces operators that the engine has no step for by their expansions.
void add_expansion_rules(Rules& rules);
/// Cancels the reorderings between the operators of com.microsoft.nchwc.
void add_unblocking_rules(Rules& rules);
/// Expands the reorderings that those have left, and so belongs to a later stage. It is in their file.
void add_leftover_block_rules(Rules& rules);
/// Makes Dense and FusedConv, and grows their epilogues.
void add_epilogue_rules(Rules& rules);
void add_attention_rules(Rules& rules);
void add_padded_rows_rules(Rules& rules);
void add_pixel_shuffle_rules(Rules& rules);
void add_selection_rules(Rules& rules);
/// Makes GroupNormalization, and LayerNormalization of more spellings than a file's rules know.
void add_spelled_norm_rules(Rules& rules);
/// Clears views from between a layer and its epilogue.
void add_past_views_rules(Rules& rules);
/// Spells Mish, Selu, Celu and LpNormalization with operators that have steps.
void add_vector_form_rules(Rules& rules);
/// Makes RaggedBags.
void add_bag_loop_rules(Rules& rules);
/// Makes MoeGate.
void add_moe_rules(Rules& rules);
/// Makes QuantisedDense, QuantisedConv and MatMulIntegerToFloat of integer products and their scales.
void add_integer_product_rules(Rules& rules);
/// Makes the first two of QDQ groups, and keeps the folding in `rules` off the weights of those.
void add_qdq_rules(Rules& rules);
/// Lets the operators of a QDQ model that only pick or join elements work on codes.
void add_code_movement_rules(Rules& rules);
/// Makes QuantisedRows, and gives its scales to QuantisedDense.
void add_row_scales_rules(Rules& rules);
/// Grows the epilogues of QuantisedDense and QuantisedConv, and makes QuantisedAdd.
void add_quantised_epilogue_rules(Rules& rules);
/// Makes QuantisedLookup and QuantisedConcat.
void add_code_lookup_rules(Rules& rules);

}  // namespace tensorgraft
