// The gate of a mixture of experts. It has two results, so it is found in two steps: the TopK that gives the
// indices becomes a MoeGate, with the settings of the weighting that follows, and the last node of that
// weighting then gives way to the gate's weights.

#include "ops/fused/moe_parts.h"

#include <algorithm>

#include "ops/fused/attention_parts.h"
#include "ops/registry.h"
#include "rewrite/fusions/fusions.h"
#include "rewrite/operands.h"

namespace tensorgraft {
namespace {

using namespace pattern;
using Scoring = GateSettings::Scoring;

// The gate takes a pass over the scores for each choice. TopK is better at sampling from a vocabulary.
constexpr int64_t kMostExperts = 2048;
constexpr int64_t kMostChosen = 64;

bool is_last_axis(int64_t axis, const Value* x) {
  return x->type.rank() > 0 && (axis == -1 || axis == x->type.rank() - 1);
}

bool works_on_last_axis(const Node* node) {
  return node != nullptr && is_last_axis(Call(*node).get_int("axis"), node->input(0));
}

/// The size of the last axis, or 0 if that is not a constant.
int64_t last_size(const Value* x) {
  return x->type.rank() > 0 && shape_of(x).back().is_constant() ? shape_of(x).back().value() : 0;
}

/// How many of the largest along the last axis a TopK takes; 0 for any other node.
int64_t top_count(const Node* node) {
  if (node == nullptr || !node->is("TopK") || node->output(1) == nullptr) return 0;
  return works_on_last_axis(node) && Call(*node).get_bool("largest") ? last_size(node->output(1)) : 0;
}

/// What a reduction of this type over the last axis alone was given, or null.
Value* reduced(const Value* result, std::string_view type, bool keeps_axis) {
  const Node* node = made_by(result, type);
  if (node == nullptr || Call(*node).get_bool("keepdims") != keeps_axis) return nullptr;
  const std::optional<Ints> axes = list_of(*node, "axes", 1);
  return axes && axes->size() == 1 && is_last_axis(axes->front(), node->input(0)) ? node->input(0) : nullptr;
}

/// The other input of a node of this type that has a scalar, and that scalar. Otherwise `value` and nothing.
std::pair<Value*, std::optional<double>> without_scalar(Value* value, std::string_view type) {
  const Node* node = made_by(value, type);
  for (size_t side = 0; node != nullptr && side < 2; ++side) {
    const std::optional<double> number = scalar_of(node->input(1 - side));
    if (number && same_shape(node->input(side), value)) return {node->input(side), number};
  }
  return {value, std::nullopt};
}

/// Sets what is done to the scores once they are `picked`, and returns the weights that result.
Value* follow_weighting(Value* picked, GateSettings& gate) {
  Value* weights = picked;
  for (const Use& use : picked->uses()) {
    if (!use.node->is("Div") || use.index != 0) continue;
    const auto [total, epsilon] = without_scalar(use.node->input(1), "Add");
    if (reduced(total, "ReduceSum", true) != picked) continue;
    gate.normalize = true;
    gate.epsilon = static_cast<float>(epsilon.value_or(0));
    weights = use.node->output();
  }
  if (weights->uses().size() != 1 || !weights->uses()[0].node->is("Mul")) return weights;
  Value* product = weights->uses()[0].node->output();
  const auto [factor, scale] = without_scalar(product, "Mul");
  if (factor != weights || !scale) return weights;
  gate.scale = static_cast<float>(*scale);
  return product;
}

/// The value before any nodes that only reshape it.
Value* unreshaped(Value* value) {
  while (value->producer() != nullptr && value->index() == 0 && has_trait(*value->producer(), kReshape)) {
    value = value->producer()->input(0);
  }
  return value;
}

/// Whether every element is 1, or every element is 0; nothing if neither is known.
std::optional<bool> uniform_flag(const Value* value) {
  while (const Node* cast = made_by(value, "Cast")) value = cast->input(0);
  const std::optional<double> number = uniform_value(value);
  return number == 0.0 || number == 1.0 ? std::optional(number == 1.0) : std::nullopt;
}

/// A condition that is the same for all the experts of a group.
struct GroupFlags {
  const Value* groups = nullptr;  ///< The indices of those for which it is `is_true`. It is not for the rest.
  bool is_true = true;
};

/// `shape` is [..., groups, experts in a group], and `flags` is known to be laid out in that order.
GroupFlags trace_flags(const Value* flags, Dims shape) {
  bool is_true = true;
  shape.back() = 1;
  while (const Node* node = flags->producer()) {
    if (node->is("ScatterElements")) {
      shape.pop_back();
      const std::optional<bool> rest = uniform_flag(node->input(0));
      const Call call(*node);
      const bool is_plain = !call.has("reduction") || call.get_string("reduction") == "none";
      if (!rest || uniform_flag(node->input(2)) != !*rest || !is_plain || !works_on_last_axis(node) ||
          node->output()->type.shape != shape) {
        return {};
      }
      return {node->input(1), is_true != *rest};
    }
    if (node->is("Not")) {
      is_true = !is_true;
    } else if (node->is("Expand")) {
      // Only the axis of a group's experts may grow.
      if (node->input(0)->type.shape != shape || flags->type.rank() != std::ssize(shape) ||
          !std::equal(shape.begin(), shape.end() - 1, shape_of(flags).begin())) {
        return {};
      }
    } else if (!node->is("Cast") && !(has_trait(*node, kReshape) && flags->index() == 0)) {
      return {};
    }
    flags = node->input(0);
  }
  return {};
}

/// The groups whose best scores give their `strengths`, or null.
Value* groups_behind(const Value* strengths, GateSettings& gate) {
  if (Value* grouped = reduced(strengths, "ReduceMax", false)) return grouped;
  const Value* best = reduced(strengths, "ReduceSum", false);
  if (best == nullptr || best->index() != 0 || top_count(best->producer()) != 2) return nullptr;
  gate.group_terms = 2;
  return best->producer()->input(0);
}

/// The TopK that chooses the groups, if the flags come from one.
const Node* group_choice(const Value* flags) {
  while (flags->producer() != nullptr && !flags->producer()->inputs().empty()) {
    if (flags->producer()->is("ScatterElements")) return made_by(flags->producer()->input(1), "TopK");
    flags = flags->producer()->input(0);
    if (flags == nullptr) break;
  }
  return nullptr;
}

/// If `choice` is some scores with all but their best groups filled, sets the groups and returns the scores.
Value* without_groups(Value* choice, GateSettings& gate) {
  const Node* where = made_by(unreshaped(choice), "Where");
  const Node* top = where != nullptr ? group_choice(where->input(0)) : nullptr;
  Value* grouped = top_count(top) > 0 ? groups_behind(top->input(0), gate) : nullptr;
  if (grouped == nullptr || grouped->type.rank() != choice->type.rank() + 1) return nullptr;
  const Dims& shape = shape_of(grouped);
  gate.groups = last_size(top->input(0));
  gate.kept_groups = top_count(top);
  if (!std::equal(shape.begin(), shape.end() - 2, shape_of(choice).begin()) ||
      gate.groups * last_size(grouped) != last_size(choice)) {
    return nullptr;
  }
  const GroupFlags flags = trace_flags(where->input(0), shape);
  Value* kept = where->input(flags.is_true ? 1 : 2);
  const std::optional<double> fill = scalar_of(where->input(flags.is_true ? 2 : 1));
  if (flags.groups != top->output(1) || !fill || unreshaped(kept) != unreshaped(grouped) ||
      !same_shape(kept, where->output())) {
    return nullptr;
  }
  Dims by_group = shape;
  by_group.back() = 1;
  const bool lines_up = same_shape(where->input(0), kept) ||
                        (same_shape(kept, grouped) && where->input(0)->type.shape == by_group);
  if (!lines_up) return nullptr;
  gate.fill = static_cast<float>(*fill);
  // The scores as one row, which the graph had before it made groups of them.
  for (Value* scores = grouped; scores != unreshaped(grouped);) {
    scores = scores->producer()->input(0);
    if (same_shape(scores, choice)) return scores;
  }
  return nullptr;
}

std::pair<Value*, Scoring> logits_of(Value* scores) {
  if (const Node* sigmoid = made_by(scores, "Sigmoid")) return {sigmoid->input(0), Scoring::kSigmoid};
  const Node* softmax = made_by(scores, "Softmax");
  if (works_on_last_axis(softmax)) return {softmax->input(0), Scoring::kSoftmax};
  return {scores, Scoring::kNone};
}

/// The bias that is added to `scores` to make `biased`, or null.
Value* bias_between(const Value* scores, const Value* biased) {
  const Node* sum = made_by(biased, "Add");
  for (size_t side = 0; sum != nullptr && side < 2; ++side) {
    Value* bias = sum->input(1 - side);
    const bool is_row = bias->type.shape == Dims{last_size(biased)};
    if (sum->input(side) == scores && same_shape(scores, biased) && is_row) return bias;
  }
  return nullptr;
}

Replacement fuse_choice(Match& m, Emitter& e) {
  const Node& top = m.root();
  Value* choice = top.input(0);
  GateSettings gate = {.k = top_count(&top)};
  if (gate.k == 0 || gate.k > kMostChosen || last_size(choice) == 0 || last_size(choice) > kMostExperts ||
      choice->type.dtype != DType::kFloat32 || top.output(0) == nullptr) {
    return nullptr;
  }
  GateSettings grouped = gate;
  Value* biased = without_groups(choice, grouped);
  if (biased != nullptr) {
    gate = grouped;
  } else if (const Node* where = made_by(unreshaped(choice), "Where");
             where && group_choice(where->input(0))) {
    return m.refuse("the groups are not those with the best maximum or top-two sum of these scores");
  } else {
    biased = choice;
  }
  Value* scores = biased;
  Value* bias = nullptr;
  Value* picked = top.output(0);
  if (!picked->uses().empty() && biased != choice)
    return m.refuse("the weights are taken after the groups are filled");
  for (const Use& use : top.output(1)->uses()) {
    if (!picked->uses().empty()) break;
    if (!use.node->is("GatherElements") || use.index != 1 || !works_on_last_axis(use.node)) continue;
    bias = bias_between(use.node->input(0), biased);
    if (bias == nullptr && use.node->input(0) != biased) continue;
    scores = use.node->input(0);
    picked = use.node->output();
    break;
  }
  follow_weighting(picked, gate);
  if (gate.groups == 1 && bias == nullptr && !gate.normalize) return nullptr;
  const auto [logits, scoring] = logits_of(scores);
  gate.scoring = scoring;
  Value* indices = emit_gate(e, logits, bias, gate)[1];
  return Values{e("GatherElements", {choice, indices}, {{"axis", -1}}), indices};
}

Replacement take_weights(Match& m, Emitter&) {
  Value* picked = without_scalar(m.result(), "Mul").first;
  if (const Node* division = made_by(picked, "Div")) picked = division->input(0);
  const Node* gather = made_by(picked, "GatherElements");
  const Node* node = gather != nullptr ? gather->input(1)->producer() : nullptr;
  if (node == nullptr || !node->is("MoeGate", kOwnDomain) || !works_on_last_axis(gather)) return nullptr;
  const GateSettings gate = GateSettings::of(Call(*node));
  GateSettings wanted;
  const auto source = gate.scoring == Scoring::kNone ? std::pair(gather->input(0), gate.scoring)
                                                     : logits_of(gather->input(0));
  if (source != std::pair(node->input(0), gate.scoring) || follow_weighting(picked, wanted) != m.result())
    return nullptr;
  const bool agree =
      wanted.normalize == gate.normalize && wanted.epsilon == gate.epsilon && wanted.scale == gate.scale;
  return agree ? node->output(0) : nullptr;
}

}  // namespace

void add_moe_rules(Rules& rules) {
  rules.push_back({"moe_gate", op("TopK"), fuse_choice});
  rules.push_back({"moe_gate", op("GatherElements") | op("Div") | op("Mul"), take_weights});
}

}  // namespace tensorgraft
