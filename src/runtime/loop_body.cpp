#include "runtime/loop_body.h"

#include <algorithm>

#include "ops/registry.h"

namespace tensorgraft {

LoopBody::LoopBody(Block& block)
    : block_(&block), is_loop_(block.owner() != nullptr && block.owner()->is("Loop")) {
  if (!is_loop_) return;
  const auto is_steady = [&](const Value* value) {
    return value == nullptr || (value->kind() != Value::Kind::kInput &&
                                (value->producer() == nullptr || is_invariant(*value->producer())));
  };
  Values steady = block.owner()->operands();
  std::vector<Node*> hoisted;
  Node* first_varying = nullptr;
  for (Node* node : block.nodes()) {
    const Values operands = node->operands();
    if (is_pure(*node) && std::all_of(operands.begin(), operands.end(), is_steady)) {
      invariant_.insert(node);
      steady.insert(steady.end(), node->outputs().begin(), node->outputs().end());
      if (first_varying != nullptr) hoisted.push_back(node);
    } else if (first_varying == nullptr) {
      first_varying = node;
    }
  }
  for (Node* node : hoisted) block.move_node(node, first_varying);
  for (const Value* value : steady) {
    if (value == nullptr || !value->type.shape) continue;
    for (const Dim& size : *value->type.shape) {
      if (!size.is_constant() && std::count(steady_sizes_.begin(), steady_sizes_.end(), size) == 0)
        steady_sizes_.push_back(size);
    }
  }
}

bool LoopBody::changes_size(const Node& node) const {
  const auto changes = [&](const Value* value) {
    if (value == nullptr) return false;
    const std::optional<Dims>& shape = value->type.shape;
    return !shape || std::any_of(shape->begin(), shape->end(), [&](const Dim& size) {
      return !size.is_constant() && std::count(steady_sizes_.begin(), steady_sizes_.end(), size) == 0;
    });
  };
  return is_loop_ && !is_invariant(node) &&
         (std::any_of(node.inputs().begin(), node.inputs().end(), changes) ||
          std::any_of(node.outputs().begin(), node.outputs().end(), changes));
}

int LoopBody::extended_state(const Node& node) const {
  if (!is_loop_ || !node.is("Concat") || node.inputs().size() != 2 || node.input(1) == nullptr) return -1;
  const Values& inputs = block_->inputs();
  const Values& outputs = block_->outputs();
  for (size_t i = kControls; i < inputs.size() && i - 1 < outputs.size(); ++i) {
    if (node.input(0) == inputs[i] && node.output() == outputs[i - 1]) return static_cast<int>(i) - kControls;
  }
  return -1;
}

}  // namespace tensorgraft
