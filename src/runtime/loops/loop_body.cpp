#include "runtime/loops/loop_body.h"

#include <algorithm>

#include "ops/registry.h"
#include "runtime/loops/loop_caches.h"
#include "runtime/state/append.h"

namespace tensorgraft {

LoopBody::LoopBody(Block& block, const std::vector<LoopCache>& caches)
    : block_(&block), is_loop_(block.owner() != nullptr && block.owner()->is("Loop")) {
  if (!is_loop_) return;
  std::vector<Node*> hoisted;
  Node* first_varying = nullptr;
  for (Node* node : block.nodes()) {
    if (repeats(*node, [&](const Node& source) { return is_invariant(source); })) {
      invariant_.insert(node);
      if (first_varying != nullptr) hoisted.push_back(node);
    } else if (first_varying == nullptr) {
      first_varying = node;
    }
  }
  for (Node* node : hoisted) block.move_node(node, first_varying);
  find_growing_sizes(caches);
}

bool LoopBody::repeats(const Node& node, FunctionRef<bool(const Node&)> is_invariant) {
  const Values operands = node.operands();
  return is_pure(node) && std::all_of(operands.begin(), operands.end(), [&](const Value* value) {
           return value == nullptr || (value->kind() != Value::Kind::kInput &&
                                       (value->producer() == nullptr || is_invariant(*value->producer())));
         });
}

void LoopBody::find_growing_sizes(const std::vector<LoopCache>& caches) {
  const auto add_sizes = [&](const Value* value, const Value* original) {
    if (value == nullptr || original == nullptr || value->type.rank() != original->type.rank()) return;
    for (int axis = 0; axis < value->type.rank(); ++axis) {
      const Dim& size = value->type.shape.value()[axis];
      if (!size.is_constant() && size != original->type.shape.value()[axis]) growing_sizes_.push_back(size);
    }
  };
  for (size_t i = kControls; i < block_->inputs().size(); ++i) {
    const auto is_it = [&](const LoopCache& cache) { return kControls + cache.state == i; };
    if (std::none_of(caches.begin(), caches.end(), is_it))
      add_sizes(block_->inputs()[i], block_->owner()->input(i));
  }
  for (const Node* node : block_->nodes()) {
    if ((node->is("Concat") || may_append_in_place(*node)) && grows(node->input(0)))
      add_sizes(node->output(), node->input(0));
  }
}

bool LoopBody::grows(const Value* value) const {
  if (value == nullptr || !value->type.shape) return false;
  const Dims& shape = *value->type.shape;
  return std::find_first_of(shape.begin(), shape.end(), growing_sizes_.begin(), growing_sizes_.end()) !=
         shape.end();
}

bool LoopBody::changes_size(const Node& node) const {
  const auto any_grows = [&](const Values& values) {
    return std::any_of(values.begin(), values.end(), [&](const Value* value) { return grows(value); });
  };
  return any_grows(node.inputs()) || any_grows(node.outputs());
}

int LoopBody::extended_state(const Node& node) const {
  if (!is_loop_ || !(appends_in_place(node) || may_append_in_place(node))) return -1;
  const Values& inputs = block_->inputs();
  const Values& outputs = block_->outputs();
  for (size_t i = kControls; i < inputs.size() && i - 1 < outputs.size(); ++i) {
    if (node.input(0) == inputs[i] && node.output() == outputs[i - 1]) return static_cast<int>(i) - kControls;
  }
  return -1;
}

}  // namespace tensorgraft
