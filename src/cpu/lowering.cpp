#include "cpu/lowering.h"

#include "ops/fused/fused_activation.h"
#include "ops/inference.h"

namespace tensorgraft {

void add_attention_steps(StepTable& table);
void add_bfloat16_steps(StepTable& table);
void add_block_matmul_steps(StepTable& table);
void add_code_steps(StepTable& table);
void add_conv_steps(StepTable& table);
void add_conv_transpose_steps(StepTable& table);
void add_copies_steps(StepTable& table);
void add_counters_steps(StepTable& table);
void add_dense_steps(StepTable& table);
void add_expert_products_steps(StepTable& table);
void add_features_steps(StepTable& table);
void add_grid_sample_steps(StepTable& table);
void add_group_norm_steps(StepTable& table);
void add_integer_layers_steps(StepTable& table);
void add_linear_steps(StepTable& table);
void add_lookups_steps(StepTable& table);
void add_moe_steps(StepTable& table);
void add_pool_steps(StepTable& table);
void add_quantised_steps(StepTable& table);
void add_recurrent_steps(StepTable& table);
void add_reductions_steps(StepTable& table);
void add_resize_steps(StepTable& table);
void add_rotary_steps(StepTable& table);
void add_row_quantisation_steps(StepTable& table);
void add_rows_steps(StepTable& table);
void add_short_rows_steps(StepTable& table);
void add_support_vector_machines_steps(StepTable& table);
void add_trees_steps(StepTable& table);

WeightPtr Lowering::constant(size_t input, DType dtype) const {
  if (!has_input(input)) return nullptr;
  const WeightPtr& weight = node().input(input)->constant();
  return weight && weight->dtype() == dtype && weight->size() > 0 ? weight : nullptr;
}

Activation Lowering::fused_activation() const {
  return op().domain == kOwnDomain ? tensorgraft::fused_activation(*this) : Activation();
}

void StepTable::add(std::string_view type, std::string_view domain, Lower lower) {
  entries_.push_back({std::string(type), std::string(domain), lower});
}

std::unique_ptr<Step> StepTable::lower(Lowering& lowering) {
  static const StepTable* const table = [] {
    auto* filled = new StepTable;
    // In order of preference: the steps of a lower precision come before float32's for the same operator.
    for (const auto add : {add_bfloat16_steps,
                           add_integer_layers_steps,
                           add_quantised_steps,
                           add_attention_steps,
                           add_short_rows_steps,
                           add_reductions_steps,
                           add_code_steps,
                           add_conv_steps,
                           add_conv_transpose_steps,
                           add_copies_steps,
                           add_counters_steps,
                           add_dense_steps,
                           add_moe_steps,
                           add_pool_steps,
                           add_resize_steps,
                           add_rows_steps,
                           add_block_matmul_steps,
                           add_rotary_steps,
                           add_row_quantisation_steps,
                           add_features_steps,
                           add_linear_steps,
                           add_trees_steps,
                           add_expert_products_steps,
                           add_support_vector_machines_steps,
                           add_recurrent_steps,
                           add_grid_sample_steps,
                           add_group_norm_steps,
                           add_lookups_steps})
      add(*filled);
    return filled;
  }();
  for (const Entry& entry : table->entries_) {
    if (!lowering.node().is(entry.type, entry.domain)) continue;
    if (std::unique_ptr<Step> step = entry.lower(lowering)) return step;
  }
  return nullptr;
}

}  // namespace tensorgraft
