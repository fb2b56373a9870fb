#include "generate/graph/wanted_logits.h"

#include <algorithm>
#include <unordered_map>

#include "ops/call.h"
#include "ops/registry.h"
#include "rewrite/operands.h"

namespace tensorgraft {
namespace {

bool is_last_axis(int64_t axis) { return axis == -1 || axis == 2; }

bool averages_last_axis(const Node& node) {
  const std::optional<Ints> axes = list_of(node, "axes", 1);
  return axes && axes->size() == 1 && is_last_axis(axes->front()) && Call(node).get_bool("keepdims");
}

/// Whether the node does the same to each row of the last axis, and to each alone.
bool works_by_rows(const Node& node) {
  if (find_op(node) == nullptr || has_trait(node, kRandom)) return false;
  if (has_trait(node, kElementwise) || node.is("Identity") || node.is("Cast")) return true;
  if (node.is("ReduceMean")) return averages_last_axis(node);
  if (node.is("LayerNormalization") || node.is("RMSNormalization") || node.is("SimplifiedLayerNormalization"))
    return is_last_axis(Call(node).get_int("axis"));
  return node.is("SkipLayerNormalization", kMicrosoftDomain) ||
         node.is("SkipSimplifiedLayerNormalization", kMicrosoftDomain) ||
         node.is("FastGelu", kMicrosoftDomain) || node.is("BiasGelu", kMicrosoftDomain);
}

/// The inputs that have a row for each token, provided that the results do and that no token meets another.
/// Otherwise none.
std::vector<size_t> inputs_by_token(const Node& node) {
  if (node.input(0) == nullptr || node.output() == nullptr) return {};
  if (node.is("MatMulNBits", kMicrosoftDomain) ||
      (node.is("MatMul") && node.input(1) != nullptr && node.input(1)->type.rank() == 2))
    return {0};
  if (!works_by_rows(node)) return {};
  std::vector<size_t> found;
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    const Value* input = node.input(i);
    if (input != nullptr && input->type.rank() != 0 && input->type.rank() != 1) found.push_back(i);
  }
  const Type& result = node.output()->type;
  const auto is_not_broadcast = [&](size_t i) {
    const Type& type = node.input(i)->type;
    return type.rank() == 3 && result.rank() == 3 &&
           std::equal(type.shape->begin(), type.shape->begin() + 2, result.shape->begin());
  };
  if (found.size() > 1 && !std::all_of(found.begin(), found.end(), is_not_broadcast)) return {};
  return found;
}

}  // namespace

void pick_logits(Block& main, size_t output) {
  // The nodes that lead only to the logits, with the inputs for which the wanted tokens are enough.
  std::unordered_map<const Node*, std::vector<size_t>> tail = {{&main.return_node(), {output}}};
  const auto needs_few = [&](const Use& use) {
    const auto reader = tail.find(use.node);
    return reader != tail.end() && std::count(reader->second.begin(), reader->second.end(), use.index) > 0;
  };
  const auto is_for_tail = [&](const Value* value) {
    return value == nullptr || std::all_of(value->uses().begin(), value->uses().end(), needs_few);
  };
  for (const Node* node = main.last_node(); node != nullptr; node = node->previous()) {
    if (!std::all_of(node->outputs().begin(), node->outputs().end(), is_for_tail)) continue;
    if (std::vector<size_t> inputs = inputs_by_token(*node); !inputs.empty()) tail[node] = std::move(inputs);
  }

  Value* wanted = main.add_input(kWantedInput, Type::of(DType::kInt64, {Dim::symbol(kWantedInput), 1, 2}));
  std::unordered_map<const Value*, Value*> picks;
  const auto picked = [&](Value* value, Node* before) {
    if (tail.contains(value->producer())) return value;
    Value*& pick = picks[value];
    if (pick == nullptr) pick = main.add_node({"", "GatherND", 13}, {value, wanted}, 1, before)->output();
    return pick;
  };
  for (Node* node : main.nodes()) {
    const auto inputs = tail.find(node);
    if (inputs == tail.end()) continue;
    for (const size_t i : inputs->second) node->set_input(i, picked(node->input(i), node));
  }
  main.set_output(output, picked(main.outputs()[output], nullptr));
}

}  // namespace tensorgraft
