// Writes FusedAttention as another runtime's operator: ONNX's Attention or CANN's FlashAttentionSoftmaxFp32.

#include "rewrite/fusions/attention_targets.h"

#include <algorithm>
#include <cmath>

#include "core/arrays/convert.h"
#include "core/arrays/dtypes.h"
#include "ops/expansion.h"
#include "ops/fused/attention_parts.h"
#include "ops/registry.h"
#include "rewrite/fusions/fusions.h"
#include "rewrite/operands.h"
#include "rewrite/passes.h"

namespace tensorgraft {
namespace {

using namespace pattern;
using Zeroed = AttentionInputs::Zeroed;

/// Whether -inf may be moved or filled into the value. Arithmetic is taken not to overflow.
bool may_hold_minus_infinity(const Value* value, int depth_left = 12) {
  if (value == nullptr || (value->type.dtype != DType::kUndefined && !is_float(value->type.dtype)))
    return false;
  if (const std::optional<double> number = uniform_value(value)) return std::isinf(*number);
  if (const WeightPtr& weight = value->constant()) {
    const std::vector<float> elements = to_vector<float>(weight->tensor());
    return std::any_of(elements.begin(), elements.end(), [](float x) { return std::isinf(x); });
  }
  const Node* node = value->producer();
  if (node == nullptr || depth_left == 0 || !node->bodies().empty() || node->is("Log")) return true;
  if (node->is("MatMul") || node->is("Einsum") || node->is("ReduceSum")) return false;
  return std::any_of(node->inputs().begin(), node->inputs().end(),
                     [&](const Value* input) { return may_hold_minus_infinity(input, depth_left - 1); });
}

/// The inputs of a FusedAttention, for an operator that has one mask and does not broadcast the others.
class Operands {
 public:
  Operands(Emitter& e, const Node& node) : in(AttentionInputs::of(Call(node), node.inputs())), e_(e) {}

  /// Why no such operator will do; empty if one will.
  std::string obstacle() const {
    if (in.sink != nullptr) return "it has a sink";
    for (const Value* value : in.list()) {
      if (value != nullptr && !value->type.shape) return "the rank of an input is unknown";
    }
    for (const Value* value : {in.transposed_keys, in.values}) {
      Dims leading = leading_axes(value);
      if (in.group > 1) leading.back() = leading.back() * in.group;
      if (leading == leading_axes(in.queries)) continue;
      return fmt::format("{} may be broadcast with the queries {}", value->type.text(),
                         in.queries->type.text());
    }
    return {};
  }

  Value* keys() { return transposed(e_, in.transposed_keys); }

  /// A mask with a row for each query, a column for each key, and at least that rank.
  Value* filled_out(Value* mask, int rank) {
    Value* queries = e_("Shape", {in.queries}, {{"start", -2}, {"end", -1}});
    Values sizes = {queries, e_("Shape", {in.transposed_keys}, {{"start", -1}})};
    if (rank > 2) sizes.insert(sizes.begin(), e_.ints(Ints(rank - 2, 1)));
    return e_("Expand", {mask, e_("Concat", sizes, {{"axis", 0}})});
  }

  /// Puts right the rows whose keys are all masked, if the operator does not treat them as the model did.
  Value* with_masked_rows(Value* result, bool operator_gives_zeros) {
    if (in.zeroed == Zeroed::kAnyNaN) {
      // Weights of zero give zeros, but for the columns in which a value is not finite.
      Value* unweighted = e_("ReduceSum", {e_("Mul", {in.values, e_.scalar(0, result)}), e_.ints({-2})});
      return e_("Where", {e_("IsNaN", {result}), repeat_heads(e_, unweighted, in.group), result});
    }
    const bool can_be_masked =
        (in.keep != nullptr && in.keep_mode != AttentionInputs::Dropping::kZeroesProduct) ||
        in.starts != nullptr || in.ends != nullptr || may_hold_minus_infinity(in.mask);
    const bool wants_zeros = in.zeroed != Zeroed::kNone;
    if (!can_be_masked || wants_zeros == operator_gives_zeros) return result;
    Value* mask = emit_whole_mask(e_, in);
    Value* peaks = mask->type.rank() > 0 ? e_("ReduceMax", {mask, e_.ints({-1})}) : mask;
    Value* is_masked = e_("Equal", {peaks, e_.scalar(-HUGE_VAL, result)});
    // With no keys at all, the product is a sum of nothing.
    if (!wants_zeros && !(shape_of(in.values).end()[-2] - 1).is_non_negative()) {
      Value* keys = e_("Shape", {in.values}, {{"start", -2}, {"end", -1}});
      is_masked = e_("And", {is_masked, e_("Greater", {keys, e_.integer(0)})});
    }
    return e_("Where", {is_masked, e_.scalar(wants_zeros ? 0 : NAN, result), result});
  }

  static Dims leading_axes(const Value* x) { return {shape_of(x).begin(), shape_of(x).end() - 2}; }

  const AttentionInputs in;

 private:
  Emitter& e_;
};

Replacement write_standard(Match& m, Emitter& e) {
  Operands operands(e, m.root());
  const AttentionInputs& in = operands.in;
  if (std::string reason = operands.obstacle(); !reason.empty()) return m.refuse(std::move(reason));
  const int rank = in.queries->type.rank();
  if (rank > 4) return m.refuse(fmt::format("the queries {} have more than 4 axes", in.queries->type.text()));
  if (!(in.scale > 0) || in.softcap < 0) return m.refuse("the scale or the cap is not positive");
  // Three axes are a batch of single heads, unless they are heads in groups.
  const Ints added = rank == 2 ? Ints{0, 1} : Ints{in.group > 1 ? 0 : 1};
  const auto with_heads = [&](Value* x) { return rank == 4 ? x : unsqueeze(e, x, added); };
  const bool only_keeps = !in.mask && !in.row_bias && !in.starts && !in.ends;
  Value* mask = only_keeps ? in.keep : emit_whole_mask(e, in);
  // The specification lets a mask broadcast along the queries and keys, but ONNX Runtime does not.
  if (mask != nullptr) mask = with_heads(operands.filled_out(mask, rank));
  Attributes attributes = {{"scale", in.scale}};
  if (in.softcap != 0) attributes.emplace_back("softcap", in.softcap);
  Value* result =
      e("Attention", {with_heads(in.queries), with_heads(operands.keys()), with_heads(in.values), mask},
        std::move(attributes));
  return operands.with_masked_rows(rank == 4 ? result : e("Squeeze", {result, e.ints(added)}), true);
}

Replacement write_ascend(Match& m, Emitter& e) {
  Operands operands(e, m.root());
  const AttentionInputs& in = operands.in;
  if (std::string reason = operands.obstacle(); !reason.empty()) return m.refuse(std::move(reason));
  if (in.softcap != 0) return m.refuse("the scores are capped");
  const Dim& size = shape_of(in.queries).back();
  if (!size.is_constant() || size != shape_of(in.values).back()) {
    return m.refuse(fmt::format("the queries {} and values {} need one fixed head size",
                                in.queries->type.text(), in.values->type.text()));
  }
  // The heads go into the batch, as in the scripts that are known to work on the device.
  const int rank = in.queries->type.rank();
  const auto folded = [&](Value* x, const Ints& leading) {
    return e("Reshape", {x, e("Concat", {e.ints(leading), e("Shape", {x}, {{"start", -2}})}, {{"axis", 0}})});
  };
  const auto by_head = [&](Value* x) { return rank == 3 ? x : folded(x, {-1}); };
  const auto length = [&](Value* x) {
    return e.cast(e("Shape", {x}, {{"start", 1}, {"end", 2}}), DType::kInt32);
  };
  Value* q = by_head(in.queries);
  Value* k = by_head(repeat_heads(e, operands.keys(), in.group));
  Value* v = by_head(repeat_heads(e, in.values, in.group));
  Value* mask = emit_whole_mask(e, in);
  if (mask != nullptr) {
    mask = operands.filled_out(mask, rank);
    const Dims leading = Operands::leading_axes(mask);
    if (product(leading) != 1 && leading != Operands::leading_axes(in.queries)) {
      Value* heads = e("Shape", {in.queries}, {{"end", -2}});
      mask = e("Expand", {mask, e("Concat", {heads, e.ints({1, 1})}, {{"axis", 0}})});
    }
    mask = folded(mask, {-1, 1});
  }
  Value* result = e("FlashAttentionSoftmaxFp32", {q, k, v, length(q), length(k), mask},
                    {{"embedSize", size.value()}, {"tor", in.scale}});
  return operands.with_masked_rows(rank == 3 ? result : e("Reshape", {result, e("Shape", {in.queries})}),
                                   false);
}

Replacement expand(Match& m, Emitter& e) {
  Expansion expansion(Call(m.root()), e, m.root().inputs());
  expansion.run();
  return expansion.outputs();
}

}  // namespace

Stages stages_with_attention(AttentionOperator target, int opset, bool fuse) {
  const bool is_standard = target == AttentionOperator::kStandard;
  const Stages usual = file_stages(opset, fuse);
  const Pattern fused = op("FusedAttention", {}, kOwnDomain);
  const Pattern foreign =
      is_standard ? op("FlashAttentionSoftmaxFp32") | op("PromptFlashAttention") : op("Attention");
  Stages stages(4, usual.front());
  stages[1].rules.push_back({"attention", foreign, expand});
  add_attention_rules(stages[1].rules);
  stages[2].rules.push_back({"write_attention", fused, is_standard ? write_standard : write_ascend});
  if (fuse) {
    stages[3] = usual.back();
  } else {
    stages[3].rules.push_back({"unfuse_attention", fused | op("CheckedLengths", {}, kOwnDomain), expand});
  }
  return stages;
}

}  // namespace tensorgraft
