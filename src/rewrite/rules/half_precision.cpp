// Carries out float16 and bfloat16 arithmetic in float32. Each such node gets a Cast on either side, and a
// node that follows reads past the Cast made here. The model's own Casts always stay, and round as they did.

#include <algorithm>
#include <array>
#include <unordered_set>

#include "ops/registry.h"
#include "rewrite/rules/rules.h"

namespace tensorgraft {
namespace {

constexpr std::array<std::string_view, 18> kArithmetic = {"AveragePool",
                                                          "BatchNormalization",
                                                          "Conv",
                                                          "ConvTranspose",
                                                          "Einsum",
                                                          "Gemm",
                                                          "GlobalAveragePool",
                                                          "InstanceNormalization",
                                                          "LayerNormalization",
                                                          "LogSoftmax",
                                                          "MatMul",
                                                          "MaxPool",
                                                          "RMSNormalization",
                                                          "ReduceMean",
                                                          "ReduceSum",
                                                          "Resize",
                                                          "Softmax",
                                                          "GroupNormalization"};

/// These jump, so they must see an input that has been rounded, as comparisons do.
constexpr std::array<std::string_view, 10> kNeedRounding = {
    "BitCast", "Cast", "CastLike", "Ceil", "Floor", "Mod", "Round", "Shrink", "Sign", "ThresholdedRelu"};

bool is_among(const Node& node, std::span<const std::string_view> types) {
  return std::any_of(types.begin(), types.end(), [&](std::string_view type) { return node.is(type); });
}

bool is_half(const Value* value) {
  return value != nullptr && value->type.is_tensor() &&
         (value->type.dtype == DType::kFloat16 || value->type.dtype == DType::kBFloat16);
}

class Widener {
 public:
  Replacement operator()(Match& m, Emitter& e) {
    const Node& node = m.root();
    if (!is_worth_widening(node)) return nullptr;
    Values inputs = node.inputs();
    for (Value*& input : inputs) {
      if (is_half(input))
        input = was_narrowed(input) ? input->producer()->input(0) : e.cast(input, DType::kFloat32);
    }
    Values results = e.add(node.op, inputs, node.outputs().size(), node.attributes)->outputs();
    for (size_t i = 0; i < results.size(); ++i) {
      if (!is_half(node.output(i))) continue;
      if (!results[i]->type.is_tensor() || results[i]->type.dtype != DType::kFloat32) return nullptr;
      results[i] = e.cast(results[i], node.output(i)->type.dtype);
      narrowed_.insert(results[i]);
    }
    return results;
  }

 private:
  bool was_narrowed(const Value* value) const { return narrowed_.contains(value); }

  bool is_worth_widening(const Node& node) const {
    const Values& inputs = node.inputs();
    if (std::none_of(inputs.begin(), inputs.end(), is_half) || is_among(node, kNeedRounding)) return false;
    const bool follows_wide =
        std::any_of(inputs.begin(), inputs.end(), [&](const Value* input) { return was_narrowed(input); });
    if (has_trait(node, kShapeOnly) || node.is("IsNaN")) return follows_wide;
    if (!is_half(node.output())) return false;
    // Moving data gains nothing by itself, and a table that is only gathered from should stay small.
    if (has_trait(node, kMovement) || has_trait(node, kReshape)) return follows_wide;
    return has_trait(node, kElementwise) || has_trait(node, kWidens) || is_among(node, kArithmetic);
  }

  std::unordered_set<const Value*> narrowed_;
};

}  // namespace

void add_half_precision_rules(Rules& rules) {
  rules.push_back({"widen_half_precision", pattern::any_op(), Widener()});
}

}  // namespace tensorgraft
