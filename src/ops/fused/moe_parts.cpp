#include "ops/fused/moe_parts.h"

#include <array>

#include "ops/fused/attention_parts.h"
#include "ops/input_checks.h"

namespace tensorgraft {
namespace {

/// Phi-3.5-MoE's router. Each of the two best experts gets its share of a softmax over those that are left
/// and score nearly as well.
Values emit_sparse_mixer(Emitter& e, Value* logits) {
  constexpr double kMargin = 0.02;
  const Values best = e.multiple("TopK", {logits, e.ints({2})}, 2);
  Value* scores = unsqueeze(e, logits, {1});
  Value* peaks = unsqueeze(e, best[0], {2});
  Value* margins = e("Mul", {e("Max", {e("Abs", {scores}), peaks}), e.scalar(kMargin, logits)});
  Value* gaps = e("Sub", {peaks, scores});
  Value* is_first = e("Equal", {count_to(e, size_along(e, logits, 1)),
                                unsqueeze(e, e("Gather", {best[1], e.ints({0})}, {{"axis", 1}}), {2})});
  Value* is_taken = e("And", {is_first, unsqueeze(e, e.cast(e.ints({0, 1}), DType::kBool), {1})});
  Value* is_hidden = e("Or", {e("Greater", {gaps, margins}), is_taken});
  Value* terms = e("Where", {is_hidden, e.scalar(0, logits), e("Exp", {e("Neg", {gaps})})});
  return {e("Reciprocal", {e("ReduceSum", {terms, e.ints({2})}, {{"keepdims", 0}})}), best[1]};
}

}  // namespace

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

Op microsoft_mixture_op(std::string_view type) {
  return Op(type, kMicrosoftDomain)
      .outputs("output")
      .attribute("k", 1)
      .attribute("activation_type", "relu")
      .attribute("activation_alpha", 1.0)
      .attribute("activation_beta", 0.0)
      .attribute("normalize_routing_weights", 0)
      .attribute("use_sparse_mixer", 0)
      .attribute("swiglu_fusion", 0)
      .attribute("swiglu_limit_after_activation", 0)
      .optional("swiglu_limit", Op::kFloat);
}

Values emit_microsoft_routing(Expansion& e, Value* logits, const Value* matrices) {
  const Dim& experts = shape_of_rank(matrices, 3, "fc1_experts_weights")[0];
  if (shape_of_rank(logits, 2, "router_probs")[1].value() != experts.value())
    fail("router_probs {} must have a column for each of the {} experts", logits->type.text(),
         experts.text());
  const int64_t k = positive_attribute(e, "k");
  if (!e.get_bool("use_sparse_mixer")) {
    return emit_gate(e, logits, nullptr,
                     {.k = k,
                      .scoring = GateSettings::Scoring::kSoftmax,
                      .normalize = e.get_bool("normalize_routing_weights")});
  }
  if (k != 2) fail(ErrorKind::kInvalidModel, "use_sparse_mixer needs a k of 2, not {}", k);
  return emit_sparse_mixer(e, logits);
}

MicrosoftActivation MicrosoftActivation::of(const Call& call, bool has_third) {
  using Kind = Activation::Kind;
  refuse(call, call.get_bool("swiglu_limit_after_activation"), "swiglu_limit_after_activation");
  switch (choice_attribute(call, "activation_type", {"identity", "relu", "gelu", "silu", "swiglu"})) {
    case 0:
      return {"identity", {}};
    case 1:
      return {"relu", {Kind::kRelu}};
    case 2:
      return {"gelu_tanh", {Kind::kGeluTanh}};
    case 3:
      return {"swish", {Kind::kSwish, 1}};
    default:
      break;
  }
  const int64_t fusion = call.get_int("swiglu_fusion");
  if (fusion < 0 || fusion > 2 || (fusion == 0 && !has_third)) {
    fail(ErrorKind::kInvalidModel, "swiglu_fusion must be 1 or 2, or 0 with fc3_experts_weights, but is {}",
         fusion);
  }
  if (fusion != 0 && has_third)
    fail(ErrorKind::kInvalidModel, "fc3 cannot be given when swiglu_fusion is {}", fusion);
  return {"swish",
          {Kind::kSwish, call.get_float("activation_alpha")},
          call.get_float("activation_beta"),
          call.has("swiglu_limit") ? std::optional(call.get_float("swiglu_limit")) : std::nullopt,
          fusion};
}

Value* fused_projection_half(Emitter& e, Value* both, int64_t axis, int64_t width, int64_t fusion,
                             bool is_linear) {
  const bool in_turns = fusion == 1;
  const int64_t start = !is_linear ? 0 : in_turns ? 1 : width;
  const int64_t end = is_linear || in_turns ? INT64_MAX : width;
  return e("Slice", {both, e.ints({start}), e.ints({end}), e.ints({axis}), e.ints({in_turns ? 2 : 1})});
}

}  // namespace tensorgraft
