#include "rewrite/passes.h"

#include "rewrite/fusions/fusions.h"
#include "rewrite/rules/rules.h"

namespace tensorgraft {
namespace {

/// An attribute that no operator reads. Only a Session's copy gets it, so it never reaches a file.
constexpr const char* kSources = "tensorgraft.sources";

Rules simplifying_rules(Folding folding) {
  Rules rules;
  add_no_op_rules(rules);
  add_shape_rules(rules);
  add_folding_rules(rules, folding);
  add_activation_rules(rules);
  add_normalization_rules(rules);
  add_convolution_rules(rules);
  return rules;
}

/// The rules that make `tensorgraft` operators.
void add_fusing_rules(Rules& rules) {
  add_attention_rules(rules);
  add_moe_rules(rules);
  add_epilogue_rules(rules);
}

}  // namespace

Stages engine_stages(bool fuses_integers) {
  Stage simplifying = {simplifying_rules(Folding::kForRunning)};
  add_expansion_rules(simplifying.rules);
  add_unblocking_rules(simplifying.rules);
  Stage widening = simplifying;
  add_half_precision_rules(widening.opening);
  Stage fusing = simplifying;
  add_fusing_rules(fusing.rules);
  add_pixel_shuffle_rules(fusing.rules);
  add_selection_rules(fusing.rules);
  add_spelled_norm_rules(fusing.rules);
  add_past_views_rules(fusing.rules);
  add_vector_form_rules(fusing.rules);
  add_bag_loop_rules(fusing.rules);
  add_leftover_block_rules(fusing.rules);
  if (!fuses_integers) return {std::move(simplifying), std::move(widening), std::move(fusing)};
  add_integer_product_rules(fusing.rules);
  add_row_scales_rules(fusing.rules);
  add_quantised_epilogue_rules(fusing.rules);
  add_code_lookup_rules(fusing.rules);
  add_qdq_rules(simplifying.rules);
  add_code_movement_rules(simplifying.rules);
  // This comes last, as it would part a Dense from its epilogue.
  Stage thinning = fusing;
  add_padded_rows_rules(thinning.opening);
  return {std::move(simplifying), std::move(widening), std::move(fusing), std::move(thinning)};
}

Stages file_stages(int opset, bool fuse) {
  Stages stages = {{simplifying_rules(Folding::kForSaving), {opset}}};
  if (fuse) {
    stages.push_back({stages[0].rules, {opset, true}});
    add_fusing_rules(stages[1].rules);
  }
  return stages;
}

void note_sources(Block& main, RewriteReport& report) {
  main.for_each_node([&](Node& node) {
    auto sources = report.sources.extract(&node);
    if (!sources.empty()) node.set_attribute({kSources, std::move(sources.mapped())});
  });
}

std::vector<std::string> sources_of(const Node& node) {
  const Attribute* attribute = node.attribute(kSources);
  const auto* labels = attribute != nullptr ? attribute->get<std::vector<std::string>>() : nullptr;
  return labels != nullptr ? *labels : std::vector{node.label()};
}

}  // namespace tensorgraft
