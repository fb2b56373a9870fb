#include "ops/fused/moe_parts.h"

#include <array>

#include "ops/input_checks.h"

namespace tensorgraft {

GateSettings GateSettings::of(const Call& call) {
  const GateSettings settings = {
      .k = positive_attribute(call, "k"),
      .scoring = static_cast<Scoring>(choice_attribute(call, "scoring", {"none", "sigmoid", "softmax"})),
      .groups = positive_attribute(call, "groups"),
      .kept_groups = positive_attribute(call, "kept_groups"),
      .group_terms = 1 + choice_attribute(call, "group_score", {"max", "top2_sum"}),
      .fill = call.get_float("fill"),
      .normalize = call.get_bool("normalize"),
      .epsilon = call.get_float("epsilon"),
      .scale = call.get_float("scale")};
  if (settings.kept_groups > settings.groups) {
    fail(ErrorKind::kInvalidModel, "cannot keep {} of {} groups", settings.kept_groups, settings.groups);
  }
  return settings;
}

Values emit_gate(Emitter& e, Value* logits, Value* bias, const GateSettings& settings) {
  constexpr std::array kScorings = {"none", "sigmoid", "softmax"};
  return e
      .add({std::string(kOwnDomain), "MoeGate", 1}, {logits, bias}, 2,
           {{"k", settings.k},
            {"scoring", std::string(kScorings[static_cast<size_t>(settings.scoring)])},
            {"groups", settings.groups},
            {"kept_groups", settings.kept_groups},
            {"group_score", std::string(settings.group_terms == 2 ? "top2_sum" : "max")},
            {"fill", double{settings.fill}},
            {"normalize", settings.normalize},
            {"epsilon", double{settings.epsilon}},
            {"scale", double{settings.scale}}})
      ->outputs();
}

Value* emit_scores(Emitter& e, Value* logits, GateSettings::Scoring scoring) {
  if (scoring == GateSettings::Scoring::kNone) return logits;
  return e(scoring == GateSettings::Scoring::kSigmoid ? "Sigmoid" : "Softmax", {logits});
}

Activation expert_activation(const Call& call) {
  // Its `beta` belongs to the other projection, so it cannot take every activation.
  choice_attribute(call, "activation", {"identity", "relu", "gelu_tanh", "swish"});
  return fused_activation(call);
}

}  // namespace tensorgraft
