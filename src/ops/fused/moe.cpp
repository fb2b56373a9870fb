// Mixtures of experts: our MoeGate and Experts, and the operators of CANN and ONNX Runtime that they serve.

#include "ops/fused/moe_parts.h"

#include <cmath>

#include "core/arrays/dtypes.h"
#include "ops/expansion.h"
#include "ops/fused/attention_parts.h"
#include "ops/inference.h"
#include "ops/input_checks.h"
#include "ops/registry.h"

namespace tensorgraft {
namespace {

void infer_gate(Inference& in) {
  in.output(0).dtype = in.type(0).dtype;
  in.output(1).dtype = DType::kInt64;
  const GateSettings gate = GateSettings::of(in);
  expect_dtype_of_first(in, {1});
  Dims shape = shape_of_least_rank(in, 0, 1);
  const Dim experts = std::exchange(shape.back(), gate.k);
  in.output(0).shape = shape;
  in.output(1).shape = std::move(shape);
  expect_shape(in, 1, "the bias", {experts});
  const int64_t group_size = divide_evenly(experts, gate.groups, "the number of experts").value();
  if (gate.k > experts.value())
    fail("cannot choose {} of the {} experts in {}", gate.k, experts.value(), in.describe(0));
  if (gate.kept_groups < gate.groups && group_size < gate.group_terms) {
    fail("cannot sum the best two in each of {} groups of {}", gate.groups, in.describe(0));
  }
}

Values top(Emitter& e, Value* x, int64_t count) { return e.multiple("TopK", {x, e.ints({count})}, 2); }

Value* without_weak_groups(Emitter& e, Value* x, const GateSettings& gate) {
  Value* groups = e.ints({gate.groups});
  Value* size = e("Div", {e("Shape", {x}, {{"start", -1}}), groups});
  Value* shape = e("Concat", {e("Shape", {x}, {{"end", -1}}), groups, size}, {{"axis", 0}});
  Value* grouped = e("Reshape", {x, shape}, {{"allowzero", 1}});
  Value* strengths = e("ReduceSum", {top(e, grouped, gate.group_terms)[0], e.ints({-1})}, {{"keepdims", 0}});
  Value* best = top(e, strengths, gate.kept_groups)[1];
  const auto all = [&](double flag, Value* like) {
    return e("Expand", {e.scalar(flag, DType::kBool), e("Shape", {like})});
  };
  Value* kept = e("ScatterElements", {all(0, strengths), best, all(1, best)}, {{"axis", -1}});
  Value* filled = e("Where", {unsqueeze(e, kept, {-1}), grouped, e.scalar(gate.fill, x)});
  return e("Reshape", {filled, e("Shape", {x})}, {{"allowzero", 1}});
}

void expand_gate(Expansion& e) {
  const GateSettings gate = GateSettings::of(e);
  Value* scores = emit_scores(e, e.input(0), gate.scoring);
  Value* choice = e.has_input(1) ? e("Add", {scores, e.input(1)}) : scores;
  if (gate.kept_groups < gate.groups) choice = without_weak_groups(e, choice, gate);
  Value* indices = top(e, choice, gate.k)[1];
  Value* weights = e("GatherElements", {scores, indices}, {{"axis", -1}});
  if (gate.normalize) {
    Value* total = e("ReduceSum", {weights, e.ints({-1})});
    weights =
        e("Div", {weights, gate.epsilon != 0 ? e("Add", {total, e.scalar(gate.epsilon, total)}) : total});
  }
  e.set_output(0, gate.scale != 1 ? e("Mul", {weights, e.scalar(gate.scale, weights)}) : weights);
  e.set_output(1, indices);
}

void infer_experts(Inference& in) {
  in.output().dtype = in.type(kTokens).dtype;
  in.output().shape = in.type(kTokens).shape;
  expert_activation(in);
  if (!in.has_input(kOuter)) fail(ErrorKind::kInvalidModel, "fc2_experts_weights must be given");
  expect_dtype_of_first(in, {kRoutingWeights, kInner, kInnerBias, kOuter, kOuterBias, kLinear, kLinearBias});
  expect_dtype_of(in, kChosenExperts, DType::kInt64);
  if (in.has_input(kLinearBias) && !in.has_input(kLinear)) {
    fail(ErrorKind::kInvalidModel, "fc3_experts_bias needs fc3_experts_weights");
  }
  const Dims& tokens = in.shape_of_rank(kTokens, 2);
  const Dims& routing = in.shape_of_rank(kRoutingWeights, 2);
  if (differ(routing[0], tokens[0]))
    fail("there are {} tokens but {} rows of routing", tokens[0].text(), routing[0].text());
  expect_shape(in, kChosenExperts, "the indices", routing);
  const Dim& experts = in.shape_of_rank(kInner, 3)[0];
  const Dim& width = in.shape(kInner)[1];
  expect_shape(in, kInner, "fc1_experts_weights", {experts, width, tokens[1]});
  expect_shape(in, kInnerBias, "fc1_experts_bias", {experts, width});
  expect_shape(in, kOuter, "fc2_experts_weights", {experts, tokens[1], width});
  expect_shape(in, kOuterBias, "fc2_experts_bias", {experts, tokens[1]});
  expect_shape(in, kLinear, "fc3_experts_weights", {experts, width, tokens[1]});
  expect_shape(in, kLinearBias, "fc3_experts_bias", {experts, width});
}

/// The definition runs every expert on every token, and then picks.
void expand_experts(Expansion& e) {
  const auto project = [&](Value* x, size_t matrix) {
    Value* y = e("MatMul", {x, e("Transpose", {e.input(matrix)}, {{"perm", Ints{0, 2, 1}}})});
    return e.has_input(matrix + 1) ? e("Add", {y, unsqueeze(e, e.input(matrix + 1), {1})}) : y;
  };
  const auto number = [&](double value) { return e.scalar(value, e.dtype(kTokens)); };
  Value* limit = e.has("limit") ? number(e.get_float("limit")) : nullptr;
  Value* hidden = project(e.input(kTokens), kInner);
  if (limit != nullptr) hidden = e("Min", {hidden, limit});
  hidden = emit_activation(e, expert_activation(e), hidden);
  if (e.has_input(kLinear)) {
    Value* linear = project(e.input(kTokens), kLinear);
    if (limit != nullptr) linear = e("Clip", {linear, e("Neg", {limit}), limit});
    hidden = e("Mul", {hidden, e("Add", {linear, number(e.get_float("beta"))})});
  }
  Value* by_token = e("Transpose", {project(hidden, kOuter)}, {{"perm", Ints{1, 0, 2}}});
  Value* chosen = e("GatherND", {by_token, unsqueeze(e, e.input(kChosenExperts), {2})}, {{"batch_dims", 1}});
  Value* weighted = e("Mul", {chosen, unsqueeze(e, e.input(kRoutingWeights), {2})});
  e.set_output(0, e("ReduceSum", {weighted, e.ints({1})}, {{"keepdims", 0}}));
}

/// An input in the type of the arithmetic, or null if it was left out.
Value* widened(Expansion& e, size_t input) {
  if (!e.has_input(input)) return nullptr;
  if (!is_float(e.dtype(input)))
    fail("input {} must hold floats but is {}", input, e.input(input)->type.text());
  return e.cast(e.input(input), e.dtype(0) == DType::kFloat64 ? DType::kFloat64 : DType::kFloat32);
}

bool flag_attribute(const Call& call, std::string_view name) {
  const int64_t value = call.get_int(name);
  if (value != 0 && value != 1)
    fail(ErrorKind::kInvalidModel, "attribute '{}' must be 0 or 1 but is {}", name, value);
  return value == 1;
}

void expand_gating_top_k(Expansion& e) {
  const bool is_sigmoid = flag_attribute(e, "norm_type");
  const GateSettings gate = {
      .k = positive_attribute(e, "k"),
      .scoring = is_sigmoid ? GateSettings::Scoring::kSigmoid : GateSettings::Scoring::kSoftmax,
      .groups = positive_attribute(e, "group_count"),
      .kept_groups = positive_attribute(e, "k_group"),
      .group_terms = flag_attribute(e, "group_select_mode") ? 2 : 1,
      .fill = -INFINITY,
      .normalize = flag_attribute(e, "renorm") || is_sigmoid,
      .epsilon = e.get_float("eps"),
      .scale = e.get_float("routed_scaling_factor")};
  const int64_t experts = shape_of_rank(e.input(), 2, "x")[1].value();
  Value* logits = widened(e, 0);
  const Values results = emit_gate(e, logits, widened(e, 1), gate);
  if (const int64_t candidates = experts / gate.groups * gate.kept_groups; gate.k > candidates) {
    fail("cannot choose {} of the {} experts in {} kept groups", gate.k, candidates, gate.kept_groups);
  }
  e.set_output(0, e.cast(results[0], e.dtype(0)));
  e.set_output(1, e.cast(results[1], DType::kInt32));
  if (e.has_output(2)) e.set_output(2, e.cast(emit_scores(e, logits, gate.scoring), DType::kFloat32));
}

/// Takes SwiGLU's two projections apart, where they are one.
void separate_projections(Expansion& e, Values& inputs, int64_t fusion) {
  const int64_t rows = shape_of_rank(inputs[kInner], 3, "fc1_experts_weights")[1].value();
  const int64_t width = divide_evenly(rows, 2, "the rows of a fused fc1").value();
  for (const auto& [first, second] : {std::pair(kInner, kLinear), {kInnerBias, kLinearBias}}) {
    if (inputs[first] == nullptr) continue;
    inputs[second] = fused_projection_half(e, inputs[first], 1, width, fusion, true);
    inputs[first] = fused_projection_half(e, inputs[first], 1, width, fusion, false);
  }
}

void expand_microsoft_moe(Expansion& e) {
  const MicrosoftActivation activation = MicrosoftActivation::of(e, e.has_input(6) || e.has_input(7));
  if (e.rank(0) != 2 && e.rank(0) != 3)
    fail("the input must have rank 2 or 3 but is {}", e.input()->type.text());
  const Values routing = emit_microsoft_routing(e, widened(e, 1), e.input(2));
  Values inputs = {e("Flatten", {widened(e, 0)}, {{"axis", -1}}), routing[0], routing[1]};
  for (size_t i = 2; inputs.size() <= kLinearBias; ++i) inputs.push_back(widened(e, i));
  if (activation.fusion != 0) separate_projections(e, inputs, activation.fusion);
  Attributes attributes = {{"activation", std::string(activation.name)},
                           {"alpha", activation.function.alpha},
                           {"beta", activation.beta}};
  if (activation.limit) attributes.emplace_back("limit", *activation.limit);
  Value* mixed = e.add({std::string(kOwnDomain), "Experts", 1}, inputs, 1, std::move(attributes))->output();
  e.set_output(0, e.cast(e("Reshape", {mixed, e("Shape", {e.input()})}, {{"allowzero", 1}}), e.dtype(0)));
}

}  // namespace

void add_moe(Registry& registry) {
  registry.add(Op("MoeGate", kOwnDomain)
                   .inputs("logits bias?")
                   .outputs("weights indices")
                   .required("k", Op::kInt)
                   .attribute("scoring", "none")
                   .attribute("groups", 1)
                   .attribute("kept_groups", 1)
                   .attribute("group_score", "max")
                   .attribute("fill", -HUGE_VAL)
                   .attribute("normalize", 0)
                   .attribute("epsilon", 0.0)
                   .attribute("scale", 1.0)
                   .traits(kWidens)
                   .infer(infer_gate)
                   .expand(expand_gate));
  registry.add(
      Op("Experts", kOwnDomain)
          .inputs("x weights indices fc1_weights fc1_bias? fc2_weights fc2_bias? fc3_weights? fc3_bias?")
          .attribute("activation", "identity")
          .attribute("alpha", 1.0)
          .attribute("beta", 0.0)
          .optional("limit", Op::kFloat)
          .traits(kWidens)
          .infer(infer_experts)
          .expand(expand_experts));
  registry.add(Op("MoeGatingTopK")
                   .inputs("x bias?")
                   .outputs("y expert_idx? out?")
                   .required("k", Op::kInt)
                   .attribute("k_group", 1)
                   .attribute("group_count", 1)
                   .attribute("group_select_mode", 0)
                   .attribute("renorm", 0)
                   .attribute("norm_type", 0)
                   .attribute("out_flag", 0)
                   .attribute("routed_scaling_factor", 1.0)
                   .attribute("eps", 1e-20)
                   .expand(expand_gating_top_k));
  registry.add(microsoft_mixture_op("MoE")
                   .inputs("input router_probs fc1_experts_weights fc1_experts_bias? fc2_experts_weights "
                           "fc2_experts_bias? fc3_experts_weights? fc3_experts_bias?")
                   .expand(expand_microsoft_moe));
}

}  // namespace tensorgraft
