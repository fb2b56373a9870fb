#include "formats/tensorflow/branches.h"

#include <unordered_set>

#include "core/fail.h"
#include "core/memory/limits.h"
#include "ops/infer_types.h"

namespace tensorgraft::tensorflow {
namespace {

/// About what a copy of a node takes in memory, apart from its name.
constexpr size_t kCopyBytes = 512;

int depth_of(const Branch* branch) { return branch != nullptr ? branch->depth : 0; }

/// With the nodes of its bodies.
double bytes_of(const Node& node) {
  size_t bytes = kCopyBytes * node.outputs().size() + node.name.size();
  for (const Body& body : node.bodies())
    body.block->for_each_node([&](const Node& inner) { bytes += kCopyBytes + inner.name.size(); });
  return static_cast<double>(bytes);
}

}  // namespace

const Branch* innermost(const Branch* a, const Branch* b) {
  if (depth_of(a) < depth_of(b)) std::swap(a, b);
  const Branch* around = a;
  while (depth_of(around) > depth_of(b)) around = around->outer;
  if (around != b) fail(ErrorKind::kUnsupported, "its inputs come from different branches");
  return a;
}

std::optional<bool> known_condition(const Value* condition, const Branch* within) {
  const Type& type = condition->type;
  if (type.dtype != DType::kBool || (type.shape && differ(product(*type.shape), 1)))
    fail("its condition must be one bool but is {}", type.text());
  if (condition->constant()) return condition->constant()->tensor().data<bool>()[0];
  for (; within != nullptr; within = within->outer) {
    if (within->condition == condition) return within->is_then;
  }
  return std::nullopt;
}

const Branch* Branches::side(const Branch* outer, Value* condition, bool is_then) {
  if (depth_of(outer) >= kDeepestBody)
    fail(ErrorKind::kUnsupported, "conditions nest over {} deep, which is the limit", kDeepestBody);
  return &*sides_.insert({outer, condition, is_then, depth_of(outer) + 1}).first;
}

void Branches::mark_since(const Node* last, const Branch* branch) {
  if (branch == nullptr) return;
  for (const Node* node = translated_.block.last_node(); node != last; node = node->previous())
    branch_of_.emplace(node, branch);
}

/// The branch's nodes that `value` needs, each after those that it reads.
std::vector<const Node*> Branches::nodes_for(const Value* value, const Branch* branch) const {
  std::vector<const Node*> order;
  std::unordered_set<const Node*> seen;
  std::vector<std::pair<const Node*, Values>> stack;
  const auto enter = [&](const Value* operand) {
    const auto found = branch_of_.find(operand != nullptr ? operand->producer() : nullptr);
    if (found != branch_of_.end() && found->second == branch && seen.insert(found->first).second)
      stack.emplace_back(found->first, found->first->operands());
  };
  for (enter(value); !stack.empty();) {
    Values& operands = stack.back().second;
    if (operands.empty()) {
      order.push_back(stack.back().first);
      stack.pop_back();
      continue;
    }
    const Value* next = operands.back();
    operands.pop_back();
    enter(next);
  }
  return order;
}

/// Results that share a node share an If, so that the node runs once.
Branches::Choice& Branches::choice_for(const std::vector<const Node*> (&nodes)[2], const Branch& branch,
                                       std::string_view name) {
  for (const std::vector<const Node*>& list : nodes) {
    for (const Node* node : list) {
      if (const auto found = copied_to_.find(node); found != copied_to_.end()) return *found->second;
    }
  }
  Node* node = translated_.block.add_node({"", "If", kOpset}, {branch.condition}, 0);
  node->name = name;
  translated_.is_unsorted = true;
  if (branch.outer != nullptr) branch_of_.emplace(node, branch.outer);
  Block& then_body = node->add_body("then_branch");
  Block& else_body = node->add_body("else_branch");
  then_body.name = "then";
  else_body.name = "else";
  return choices_.emplace_back(Choice{node, {&else_body, &then_body}, {}});
}

Value* Branches::merge(const Branch& branch, Value* inside, Value* otherwise, std::string_view name) {
  Value* const results[2] = {branch.is_then ? otherwise : inside, branch.is_then ? inside : otherwise};
  const std::vector<const Node*> nodes[2] = {
      nodes_for(results[0], side(branch.outer, branch.condition, false)),
      nodes_for(results[1], side(branch.outer, branch.condition, true))};
  Choice& choice = choice_for(nodes, branch, name);
  for (size_t i = 0; i < 2; ++i) {
    Block& body = *choice.bodies[i];
    ValueMap& copies = choice.copies[i];
    const auto reach = [&](Value* value) {
      if (value != nullptr && !copies.contains(value)) copies[value] = body.capture(value);
    };
    for (const Node* node : nodes[i]) {
      translated_.import.inflation.take(bytes_of(*node));
      if (copies.contains(node->outputs().back())) continue;
      for (Value* operand : node->operands()) reach(operand);
      copy_node(*node, body, copies);
      copied_to_[node] = &choice;
    }
    reach(results[i]);
    // A body must make each of its results itself, and give it only once.
    body.add_output(body.add_node({"", "Identity", kOpset}, {copies.at(results[i])})->output());
  }
  Value* result = choice.node->add_output();
  infer_node(*choice.node);
  return result;
}

}  // namespace tensorgraft::tensorflow
