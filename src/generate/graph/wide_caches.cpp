#include "generate/graph/wide_caches.h"

#include <algorithm>

#include "ops/emitter.h"
#include "ops/infer_types.h"
#include "ops/registry.h"

namespace tensorgraft {
namespace {

bool is_half(const Value* value) {
  return value != nullptr && (value->type.dtype == DType::kFloat16 || value->type.dtype == DType::kBFloat16);
}

/// Whether the node's input is one of the graph's, of which nothing else reads more than the shape.
bool is_own_past(const Node& node, size_t input) {
  const Value* past = node.input(input);
  return is_half(past) && past->kind() == Value::Kind::kInput && !past->weight() &&
         std::ranges::all_of(past->uses(), [&](const Use& use) {
           return use.node == &node || (!use.node->is_return() && has_trait(*use.node, kShapeOnly));
         });
}

bool is_own_present(const Value* present) {
  return present != nullptr && present->uses().size() == 1 && present->is_output();
}

}  // namespace

void widen_caches(Block& main) {
  bool has_changed = false;
  for (Node* node : main.nodes()) {
    const bool is_grouped = node->is("GroupQueryAttention", kMicrosoftDomain);
    if (!is_grouped && !node->is("MultiHeadAttention", kMicrosoftDomain)) continue;
    const size_t keys = is_grouped ? 3 : 6;
    if (!is_own_past(*node, keys) || !is_own_past(*node, keys + 1) || node->output() == nullptr ||
        !is_own_present(node->output(1)) || !is_own_present(node->output(2)))
      continue;
    const DType half = node->input(keys)->type.dtype;
    node->input(keys)->type.dtype = node->input(keys + 1)->type.dtype = DType::kFloat32;
    for (size_t i = 0; i < node->inputs().size(); ++i) {
      if (is_half(node->input(i))) node->set_input(i, Emitter(*node).cast(node->input(i), DType::kFloat32));
    }
    Value* result = node->output();
    Value* narrow = Emitter(main, node->next(), node->label())("Cast", {result}, {{"to", half}});
    result->replace_uses_with(narrow);
    narrow->producer()->set_input(0, result);
    has_changed = true;
  }
  if (has_changed) infer_types(main);
}

}  // namespace tensorgraft
