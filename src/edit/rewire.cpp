#include "edit/rewire.h"

#include <algorithm>

#include "core/fail.h"
#include "edit/edit_cache.h"
#include "edit/retype.h"
#include "edit/scopes.h"

namespace tensorgraft {
namespace {

/// Nodes, in their order, that are to stand ahead of `before`.
struct Move {
  std::vector<Node*> nodes;
  Node* before = nullptr;
};

/// `nodes` and all that `follow` leads to from them, or nothing if that is over `most`.
std::optional<NodeSet> reach(NodeSet nodes, size_t most,
                             FunctionRef<void(Node&, FunctionRef<void(Node*)>)> follow) {
  std::vector<Node*> pending(nodes.begin(), nodes.end());
  while (!pending.empty()) {
    if (nodes.size() > most) return std::nullopt;
    Node* node = pending.back();
    pending.pop_back();
    follow(*node, [&](Node* next) {
      if (nodes.insert(next).second) pending.push_back(next);
    });
  }
  return nodes;
}

/// The nodes of the value's block that are or hold the readers, and do not come after its producer.
NodeSet early_readers(NodeOrder& order, const Value& value, const std::vector<Node*>& readers) {
  NodeSet early;
  for (Node* reader : readers) {
    Node* ancestor = ancestor_in(value.block(), *reader);
    if (ancestor == nullptr) {
      fail("{} cannot read {}, which exists only inside a body of {}",
           reader->is_return() ? "an output" : reader->path(), quoted(value), value.block().owner()->path());
    }
    if (ancestor->is_return() || value.producer() == nullptr) continue;
    if (!order.precedes(value.producer(), ancestor)) early.insert(ancestor);
  }
  return early;
}

/// Either the early readers go behind the producer with all that depends on them, or the producer goes ahead
/// of them with all that it needs. One of the two may be most of the graph, so both are sought in turn.
Move plan_move(NodeOrder& order, const Value& value, const std::vector<Node*>& readers) {
  const NodeSet early = early_readers(order, value, readers);
  if (early.empty()) return {};
  Node* producer = value.producer();
  Node* first = *std::min_element(early.begin(), early.end(), order.comparer());
  const auto users = [&](Node& node, FunctionRef<void(Node*)> add) {
    for (const Value* result : node.outputs()) {
      if (result == nullptr) continue;
      for (const Use& use : result->uses()) {
        if (!use.node->is_return() && !order.precedes(producer, use.node)) add(use.node);
      }
    }
  };
  const auto sources = [&](Node& node, FunctionRef<void(Node*)> add) {
    for (const Value* operand : node.operands()) {
      Node* source = operand != nullptr ? operand->producer() : nullptr;
      if (source != nullptr && !order.precedes(source, first)) add(source);
    }
  };
  for (size_t most = 8;; most *= 2) {
    const std::optional<NodeSet> behind = reach(early, most, users);
    const std::optional<NodeSet> moved = behind ? behind : reach({producer}, most, sources);
    if (!moved) continue;
    if (moved->contains(producer) &&
        std::any_of(early.begin(), early.end(), [&](Node* node) { return moved->contains(node); })) {
      fail("this would make a cycle: {} comes from {}, which would then depend on itself", quoted(value),
           producer->path());
    }
    Move move{{moved->begin(), moved->end()}, behind ? producer->next() : first};
    std::sort(move.nodes.begin(), move.nodes.end(), order.comparer());
    return move;
  }
}

/// An output keeps its name when its value changes, so the value that leaves must give that name up.
void hand_over_output(NameIndex& names, Block& block, size_t index, Value& from, Value& to) {
  Port& port = block.port(index);
  if (port.name.empty()) port.name = from.name;
  if (from.name == port.name && from.producer() != nullptr && !from.name.empty()) {
    names.rename(from, names.free_name(block, from.name));
  }
  if (to.name.empty() && to.kind() != Value::Kind::kCapture) names.rename(to, port.name);
  redeclare(port.declared, from.type, to.type);
  if (port.declared && !to.type.shape) port.declared->type.shape.reset();
}

}  // namespace

Value& value_in(const Graph& graph, const ValueRef& value) {
  if (&value.graph().model() != &graph.model()) {
    const ModelLock lock(value.graph().model(), ModelLock::kRead);
    fail("{} belongs to another graph", quoted(value.get()));
  }
  return value.get();
}

void check_readable(Model& model, const Value& value, const std::vector<Node*>& readers) {
  plan_move(cache_of(model).order, value, readers);
}

void order_behind(Model& model, const Value& value, const std::vector<Node*>& readers) {
  NodeOrder& order = cache_of(model).order;
  const Move move = plan_move(order, value, readers);
  for (Node* node : move.nodes) {
    value.block().move_node(node, move.before);
    order.forget(node);
  }
}

void redirect(Model& model, const std::vector<Use>& reads, Value& value) {
  std::vector<Node*> readers;
  readers.reserve(reads.size());
  for (const Use& read : reads) readers.push_back(read.node);
  order_behind(model, value, readers);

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
    if (before != nullptr && read->node->is_return())
      hand_over_output(names_of(model), block, read->index, *before, *now);
    read->node->set_input(read->index, now);
    if (read->node->is_return()) names_of(model).note_output(block, read->index);
    release(before);
  }
  retype(model, changed);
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

}  // namespace tensorgraft
