#include "edit/prune.h"

#include <algorithm>
#include <unordered_set>

#include "edit/scopes.h"
#include "ir/dead_code.h"
#include "ir/model.h"
#include "tensorgraft/edit.h"

namespace tensorgraft {
namespace {

/// The trip count and the condition, ahead of the states among the inputs of a Loop and of its body.
constexpr size_t kControls = 2;
/// Before this version a Loop must have a state.
constexpr int kLoopWithoutStates = 11;
/// Before this version a Scan has lengths ahead of its states.
constexpr int kScanWithoutLengths = 9;

/// The position of the first state among the inputs of the node's body.
size_t first_state(const Node& node) { return node.is("Loop") ? kControls : 0; }

/// The same among the node's own inputs.
size_t first_start(const Node& node) {
  return node.is("Scan") && node.op.version < kScanWithoutLengths ? 1 : first_state(node);
}

/// The number of inputs behind the states.
size_t scanned_count(const Node& node) {
  const Attribute* attribute = node.is("Scan") ? node.attribute("num_scan_inputs") : nullptr;
  const int64_t* count = attribute != nullptr ? std::get_if<int64_t>(&attribute->content) : nullptr;
  return count != nullptr && *count > 0 ? static_cast<size_t>(*count) : 0;
}

size_t state_count(const Node& node) {
  const size_t others = first_start(node) + scanned_count(node);
  return node.is("If") ? 0 : std::max(node.inputs().size(), others) - others;
}

/// The position among a body's outputs of the one behind the node's first result.
size_t first_result(const Node& node) { return node.is("Loop") ? 1 : 0; }

/// Whether the node is a well-formed If, Loop or Scan, whose results can go one by one.
bool is_separable(const Node& node) {
  if (node.bodies().empty() || !(node.is("If") || node.is("Loop") || scanned_count(node) > 0)) return false;
  const size_t states = state_count(node);
  return std::all_of(node.bodies().begin(), node.bodies().end(), [&](const Body& body) {
    return body.block->outputs().size() == first_result(node) + node.outputs().size() &&
           body.block->inputs().size() == first_state(node) + states + scanned_count(node) &&
           states <= node.outputs().size();
  });
}

/// The body's input for a result of a separable node, or null if that result is no state.
Value* state_of(const Node& node, size_t index) {
  return index < state_count(node) ? node.bodies()[0].block->inputs()[first_state(node) + index] : nullptr;
}

/// What the outputs depend on. Use counts cannot tell, as a state that feeds only itself is in use.
class Liveness {
 public:
  explicit Liveness(const Block& block) : pending_(block.outputs()) {
    while (!pending_.empty()) {
      Value* value = pending_.back();
      pending_.pop_back();
      if (value != nullptr && values_.insert(value).second) follow(*value);
    }
  }

  bool has(Node& node) const { return nodes_.contains(&node); }

  /// Whether the bodies' outputs behind a result of a separable node are needed.
  bool has_result(const Node& node, size_t index) const {
    return values_.contains(node.output(index)) || values_.contains(state_of(node, index));
  }

 private:
  void need(const Values& values) { pending_.insert(pending_.end(), values.begin(), values.end()); }

  void need_result(const Node& node, size_t index) {
    for (const Body& body : node.bodies())
      pending_.push_back(body.block->outputs()[first_result(node) + index]);
    if (index < state_count(node)) pending_.push_back(node.input(first_start(node) + index));
  }

  void need_node(Node& node) {
    if (!nodes_.insert(&node).second) return;
    if (!is_separable(node)) {
      need(node.inputs());
      for (const Body& body : node.bodies()) need(body.block->outputs());
      return;
    }
    if (node.is("Scan")) {
      for (size_t i = 0; i < node.inputs().size(); ++i) {
        if (i < first_start(node) || i >= first_start(node) + state_count(node)) need({node.input(i)});
      }
      return;
    }
    need({node.input(0), node.input(1)});
    if (!node.is("Loop")) return;
    const Block& body = *node.bodies()[0].block;
    need({body.outputs()[0]});
    if (node.op.version < kLoopWithoutStates && state_count(node) > 0) need({body.inputs()[kControls]});
  }

  void follow(Value& value) {
    if (value.outer() != nullptr) return pending_.push_back(value.outer());
    if (Node* node = value.producer()) {
      need_node(*node);
      if (is_separable(*node)) need_result(*node, value.index());
      return;
    }
    const Node* owner = value.block().owner();
    if (value.kind() != Value::Kind::kInput || owner == nullptr || !is_separable(*owner)) return;
    const Values& inputs = value.block().inputs();
    const auto position =
        static_cast<size_t>(std::find(inputs.begin(), inputs.end(), &value) - inputs.begin());
    const size_t first = first_state(*owner);
    if (position >= first && position < first + state_count(*owner)) need_result(*owner, position - first);
  }

  Values pending_;
  std::unordered_set<const Value*> values_;
  NodeSet nodes_;
};

struct DeadResult {
  Node* node;
  size_t index;
  Value* state;  ///< The body's input, if the result is a state.
};

/// Each node's are listed from the last to the first, so that removing one moves none of the rest.
std::vector<DeadResult> dead_results(const Block& block) {
  const Liveness live(block);
  std::vector<DeadResult> dead;
  block.for_each_node([&](Node& node) {
    if (!live.has(node) || !is_separable(node)) return;
    for (size_t i = node.outputs().size(); i-- > 0;) {
      if (!live.has_result(node, i)) dead.push_back({&node, i, state_of(node, i)});
    }
  });
  return dead;
}

/// Takes a stacked output out of a Scan's lists of axes and directions.
void forget_layout(Node& node, size_t position) {
  for (Attribute& attribute : node.attributes) {
    auto* list = std::get_if<Ints>(&attribute.content);
    if (list == nullptr || !attribute.name.starts_with("scan_output_") || position >= list->size()) continue;
    list->erase(list->begin() + static_cast<ptrdiff_t>(position));
  }
  std::erase_if(node.attributes, [](const Attribute& attribute) {
    const auto* list = std::get_if<Ints>(&attribute.content);
    return list != nullptr && list->empty() && attribute.name.starts_with("scan_output_");
  });
}

size_t count_nodes(const Block& block) {
  size_t count = 0;
  block.for_each_node([&](const Node&) { ++count; });
  return count;
}

}  // namespace

size_t prune(Block& block) {
  const size_t before = count_nodes(block);
  const std::vector<DeadResult> dead = dead_results(block);
  // The reads go first. That leaves plain dead code, and once it is gone the results have no uses.
  for (const auto& [node, index, state] : dead) {
    for (const Body& body : node->bodies()) body.block->remove_output(first_result(*node) + index);
    if (state == nullptr) {
      forget_layout(*node, index - state_count(*node));
      continue;
    }
    Values inputs = node->inputs();
    inputs.erase(inputs.begin() + static_cast<ptrdiff_t>(first_start(*node) + index));
    node->set_inputs(inputs);
  }
  remove_dead_code(block);
  for (const auto& [node, index, state] : dead) {
    if (state != nullptr) state->block().erase(state);
    node->remove_output(index);
  }
  return before - count_nodes(block);
}

size_t prune(const Graph& graph, const PruneOptions& options) {
  const ModelLock lock(graph.model());
  Block& main = graph.model().main;
  // A node without a name goes by its first result, which may be removed.
  graph.model().edit_cache.reset();
  const size_t removed = prune(main);
  for (Value* input : Values(main.inputs())) {
    if (input->uses().empty() && options.inputs) main.erase(input);
  }
  return removed;
}

}  // namespace tensorgraft
