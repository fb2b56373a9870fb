// ONNX Runtime's mixture of quantised experts, and the router that may stand ahead of it.

#include <algorithm>
#include <cmath>

#include "ops/expansion.h"
#include "ops/fused/attention_parts.h"
#include "ops/fused/group.h"
#include "ops/fused/moe_parts.h"
#include "ops/input_checks.h"
#include "ops/registry.h"

namespace tensorgraft {
namespace {

/// Only the chosen experts' weights are read, and they stay quantised.
class QuantisedMixture {
 public:
  explicit QuantisedMixture(Expansion& expansion) : e_(expansion) {
    refuse(e_, e_.get_string("quant_type") != "int", "a quant_type other than 'int'");
    refuse(e_, e_.get_int("weights_prepacked") == 1, "weights_prepacked");
    if (e_.rank(kInput) != 2 && e_.rank(kInput) != 3)
      fail("the input must have rank 2 or 3 but is {}", e_.input()->type.text());
    const Values routing = emit_microsoft_routing(e_, e_.input(kLogits), e_.input(kFirstWeights));
    weights_ = routing[0];
    choices_ = routing[1];
    if (!e_.has_input(kRouterWeights)) return;
    weights_ = e_("GatherElements", {e_.input(kRouterWeights), choices_}, {{"axis", 1}});
    if (!e_.get_bool("normalize_routing_weights")) return;
    Value* total = e_("ReduceSum", {weights_, e_.ints({1})});
    weights_ = e_("Where", {e_("Equal", {total, number(0)}), number(0), e_("Div", {weights_, total})});
  }

  void expand() {
    Value* tokens = unsqueeze(e_, e_("Flatten", {e_.input(kInput)}, {{"axis", -1}}), {1});
    Value* weighted = e_("Mul", {project(hidden(tokens), 2), unsqueeze(e_, weights_, {2})});
    Value* mixed = e_("ReduceSum", {weighted, e_.ints({1})}, {{"keepdims", 0}});
    e_.set_output(0, e_("Reshape", {mixed, e_("Shape", {e_.input(kInput)})}, {{"allowzero", 1}}));
  }

 private:
  /// Each projection has weights, scales and a bias in a row. The zero points of all three follow.
  enum Input {
    kInput,
    kLogits,
    kFirstWeights,
    kThirdWeights = 8,
    kFirstZeroPoints = 11,
    kRouterWeights = 14
  };

  Value* number(double value) { return e_.scalar(value, DType::kFloat32); }

  /// `layer` is the number in the names fc1, fc2 and fc3.
  Value* project(Value* x, size_t layer) {
    const size_t first = kFirstWeights + 3 * (layer - 1);
    if (!e_.has_input(first) || !e_.has_input(first + 1))
      fail(ErrorKind::kInvalidModel, "fc{0}_experts_weights and fc{0}_scales must be given", layer);
    const std::string own_bits = fmt::format("fc{}_expert_weight_bits", layer);
    Value* y =
        e_.add({std::string(kEngineDomain), "ExpertMatMul", 1},
               {x, choices_, e_.input(first), e_.input(first + 1), e_.input(kFirstZeroPoints + layer - 1)}, 1,
               {{"bits", e_.get_int(e_.has(own_bits) ? own_bits : "expert_weight_bits")},
                {"accuracy_level", e_.get_int("accuracy_level")}})
            ->output();
    return e_.has_input(first + 2) ? e_("Add", {y, e_("Gather", {e_.input(first + 2), choices_})}) : y;
  }

  Value* hidden(Value* tokens) {
    const MicrosoftActivation activation = MicrosoftActivation::of(e_, e_.has_input(kThirdWeights));
    Value* gate = project(tokens, 1);
    Value* linear = e_.has_input(kThirdWeights) ? project(tokens, 3) : nullptr;
    if (activation.fusion != 0) {
      const int64_t width = divide_evenly(shape_of(gate)[2], 2, "the rows of a fused fc1").value();
      linear = fused_projection_half(e_, gate, 2, width, activation.fusion, true);
      gate = fused_projection_half(e_, gate, 2, width, activation.fusion, false);
    }
    if (activation.limit) {
      gate = e_("Min", {gate, number(*activation.limit)});
      linear = e_("Clip", {linear, number(-*activation.limit), number(*activation.limit)});
    }
    gate = emit_activation(e_, activation.function, gate);
    return linear != nullptr ? e_("Mul", {gate, e_("Add", {linear, number(activation.beta)})}) : gate;
  }

  Expansion& e_;
  Value* weights_;
  Value* choices_;
};

void expand_group_router(Expansion& e) {
  Value* logits = e.has_input(2) ? e("MatMul", {e.input(0), transposed(e, e.input(2))})
                                 : e("Flatten", {e.input(0)}, {{"axis", -1}});
  if (e.has_output(1) || e.has_output(2)) {
    Value* scores = e("Sigmoid", {logits});
    e.set_wide_output(1, e("Add", {scores, e.input(1)}));
    e.set_wide_output(2, scores);
  }
  if (!e.has_output(0)) return;
  GateSettings gate = {.k = positive_attribute(e, "top_k"),
                       .scoring = GateSettings::Scoring::kSigmoid,
                       .groups = positive_attribute(e, "n_group"),
                       .kept_groups = positive_attribute(e, "topk_group"),
                       .fill = -INFINITY};
  const int64_t size =
      divide_evenly(shape_of_rank(e.input(1), 1, "expert_bias")[0], gate.groups, "the number of experts")
          .value();
  gate.group_terms = std::min(positive_attribute(e, "group_topk"), size);
  refuse(e, gate.group_terms > 2 && gate.kept_groups < gate.groups, "a group_topk above 2");
  const Values chosen = emit_gate(e, logits, e.input(1), gate);
  Value* passed_over = e("Expand", {e.scalar(e.get_float("router_sentinel"), logits), e("Shape", {logits})});
  Value* scores = e("Log", {e("Max", {chosen[0], e.scalar(1e-20, logits)})});
  e.set_output(0, e("ScatterElements", {passed_over, chosen[1], scores}, {{"axis", 1}}));
}

}  // namespace

void add_microsoft_experts(Registry& registry) {
  registry.add(
      microsoft_mixture_op("QMoE")
          .inputs("input router_probs fc1_experts_weights fc1_scales? fc1_experts_bias? "
                  "fc2_experts_weights fc2_scales? fc2_experts_bias? fc3_experts_weights? fc3_scales? "
                  "fc3_experts_bias? fc1_zero_points? fc2_zero_points? fc3_zero_points? router_weights?",
                  21)
          .attribute("expert_weight_bits", 4)
          .optional("fc1_expert_weight_bits", Op::kInt)
          .optional("fc2_expert_weight_bits", Op::kInt)
          .optional("fc3_expert_weight_bits", Op::kInt)
          .optional("block_size", Op::kInt)
          .attribute("accuracy_level", 0)
          .attribute("quant_type", "int")
          .attribute("weights_prepacked", -1)
          .traits(kWidens)
          .expand([](Expansion& e) { QuantisedMixture(e).expand(); }));
  registry.add(Op("MoEGroupRouter", kMicrosoftDomain)
                   .inputs("logits expert_bias projection_weight?")
                   .outputs("router_probs", 3)
                   .required("top_k", Op::kInt)
                   .attribute("n_group", 1)
                   .attribute("topk_group", 1)
                   .attribute("group_topk", 2)
                   .attribute("router_sentinel", -10000.0)
                   .traits(kWidens)
                   .expand(expand_group_router));
}

}  // namespace tensorgraft
