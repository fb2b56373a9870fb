// An If that only chooses between small values becomes a Where, which does not end a segment.

#include "ops/call.h"
#include "rewrite/fusions/fusions.h"
#include "rewrite/operands.h"

namespace tensorgraft {
namespace {

bool is_small(const Type& type) {
  constexpr int64_t kMostElements = 64;
  const bool is_plain = type.dtype == DType::kFloat32 || type.dtype == DType::kInt64 ||
                        type.dtype == DType::kInt32 || type.dtype == DType::kBool;
  return is_plain && type.is_tensor() && type.is_static() &&
         element_count(to_ints(type.shape.value_or(Dims()))) <= kMostElements;
}

Replacement choice_between_values(Match& m, Emitter& e) {
  const Node& node = m.root();
  const Block& if_true = Call(node).body("then_branch");
  const Block& if_false = Call(node).body("else_branch");
  for (const Block* branch : {&if_true, &if_false}) {
    if (branch->node_count() > 0 || !branch->inputs().empty() ||
        branch->outputs().size() != node.outputs().size())
      return nullptr;
  }
  Value* condition = node.input(0);
  if (!is_small(condition->type) || condition->type.dtype != DType::kBool ||
      element_count(to_ints(condition->type.shape.value_or(Dims()))) != 1)
    return nullptr;
  if (condition->type.rank() > 0) condition = e("Squeeze", {condition});
  const auto outside = [&](const Value* value) {
    return value->outer() != nullptr ? value->outer() : e.constant(value->weight()->tensor());
  };
  Values results;
  for (size_t i = 0; i < node.outputs().size(); ++i) {
    const Value* a = if_true.outputs()[i];
    const Value* b = if_false.outputs()[i];
    if (!is_small(a->type) || !is_small(b->type) || a->type.dtype != b->type.dtype || !same_shape(a, b))
      return nullptr;
    results.push_back(e("Where", {condition, outside(a), outside(b)}));
  }
  return results;
}

}  // namespace

void add_selection_rules(Rules& rules) {
  rules.push_back({"selection", pattern::op("If"), choice_between_values});
}

}  // namespace tensorgraft
