#include "edit/rewire.h"

#include <algorithm>

#include "core/fail.h"
#include "edit/retype.h"
#include "edit/scopes.h"

namespace tensorgraft {
namespace {

bool reads_any(const Node& node, const NodeSet& producers) {
  const Values operands = node.operands();
  return std::any_of(operands.begin(), operands.end(), [&](const Value* operand) {
    return operand != nullptr && producers.contains(operand->producer());
  });
}

/// The readers that come ahead of the value's producer, and the nodes there that depend on them, in order.
std::vector<Node*> early_readers(const Value& value, const std::vector<Node*>& readers) {
  NodeSet affected;
  for (Node* reader : readers) {
    Node* ancestor = ancestor_in(value.block(), *reader);
    if (ancestor == nullptr) {
      fail("{} cannot read {}, which exists only inside a body of {}",
           reader->is_return() ? "an output" : reader->path(), quoted(value), value.block().owner()->path());
    }
    if (!ancestor->is_return()) affected.insert(ancestor);
  }
  Node* producer = value.producer();
  if (producer == nullptr) return {};
  NodeSet involved = affected;
  involved.insert(producer);
  std::vector<Node*> early;
  for (Node* node = extent_of(involved).first; node != producer; node = node->next()) {
    if (!affected.contains(node) && !reads_any(*node, affected)) continue;
    affected.insert(node);
    early.push_back(node);
  }
  if (affected.contains(producer) || reads_any(*producer, affected)) {
    fail("this would make a cycle: {} comes from {}, which would then depend on itself", quoted(value),
         producer->path());
  }
  return early;
}

/// An output keeps its name when its value changes, so the value that leaves must give that name up.
void hand_over_output(Block& block, size_t index, Value& from, Value& to) {
  Port& port = block.port(index);
  if (port.name.empty()) port.name = from.name;
  if (from.name == port.name && from.producer() != nullptr && !from.name.empty()) {
    from.name = free_name(block, from.name);
  }
  if (to.name.empty() && to.kind() != Value::Kind::kCapture) to.name = port.name;
  redeclare(port.declared, from.type, to.type);
  if (port.declared && !to.type.shape) port.declared->type.shape.reset();
}

}  // namespace

Value& value_in(const Graph& graph, const ValueRef& value) {
  if (&value.graph().model() != &graph.model()) fail("{} belongs to another graph", quoted(value.get()));
  return value.get();
}

void check_readable(const Value& value, const std::vector<Node*>& readers) { early_readers(value, readers); }

void order_behind(const Value& value, const std::vector<Node*>& readers) {
  const std::vector<Node*> early = early_readers(value, readers);
  if (early.empty()) return;
  Node* following = value.producer()->next();
  for (Node* node : early) value.block().move_node(node, following);
}

void redirect(const std::vector<Use>& reads, Value& value) {
  std::vector<Node*> readers;
  readers.reserve(reads.size());
  for (const Use& read : reads) readers.push_back(read.node);
  order_behind(value, readers);

  std::vector<Node*> changed;
  // From the back, where a value's list of uses is cheapest to shorten.
  for (auto read = reads.rbegin(); read != reads.rend(); ++read) {
    Block& block = read->node->block();
    Value* before = read->node->input(read->index);
    Value* now = block.capture(&value);
    if (now == before) continue;
    const bool is_alike = before != nullptr && before->type == now->type && now->type.shape &&
                          !may_decide_shapes(*before) && !may_decide_shapes(*now);
    if (!is_alike) changed.push_back(read->node);
    if (before != nullptr && read->node->is_return()) hand_over_output(block, read->index, *before, *now);
    read->node->set_input(read->index, now);
    release(before);
  }
  retype(changed);
}

void release(Value* value) {
  while (value != nullptr && value->outer() != nullptr && value->uses().empty()) {
    Value* outer = value->outer();
    value->block().erase(value);
    value = outer;
  }
}

void erase_node(Node& node) {
  const Values operands = node.operands();
  node.block().erase(&node);
  for (Value* operand : operands) release(operand);
}

bool is_name_taken(const Block& block, const std::string& name, const Value* except) {
  const auto has_name = [&](const Values& values) {
    return std::any_of(values.begin(), values.end(), [&](const Value* value) {
      return value != nullptr && value != except && value->name == name;
    });
  };
  for (size_t i = 0; i < block.ports().size(); ++i) {
    if (block.ports()[i].name == name && block.outputs()[i] != except) return true;
  }
  if (has_name(block.inputs()) || has_name(block.constants())) return true;
  for (const Node* node : block.nodes()) {
    if (has_name(node->outputs())) return true;
  }
  return block.owner() != nullptr && is_name_taken(block.owner()->block(), name, except);
}

void check_name_is_free(const Block& block, const std::string& name, const Value* except) {
  if (!name.empty() && is_name_taken(block, name, except))
    fail("the graph already has a value named '{}'", name);
}

std::string free_name(const Block& block, const std::string& stem) {
  std::string name = stem;
  for (int count = 1; is_name_taken(block, name); ++count) name = fmt::format("{}_{}", stem, count);
  return name;
}

}  // namespace tensorgraft
