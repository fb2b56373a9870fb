#include "flow/batching/phases.h"

#include <algorithm>
#include <string>
#include <unordered_map>
#include <unordered_set>

#include "flow/batching/row_wise.h"
#include "ir/clone.h"
#include "ops/call.h"

namespace tensorgraft::flow {
namespace {

using NodeSet = std::unordered_set<const Node*>;

bool reshapes(const Node& node) { return tensorgraft::Call(node).op().has(kReshape); }

/// What a node reads. One that is shared gets a new target if it reshapes.
Values operands_of(const Node& node, bool is_shared) {
  Values operands = is_shared && reshapes(node) ? Values{node.input(0)} : node.operands();
  std::erase(operands, nullptr);
  return operands;
}

std::vector<const Node*> readers_of(const Node& node) {
  std::vector<const Node*> readers;
  for (const Value* output : node.outputs()) {
    if (output == nullptr) continue;
    for (const Use& use : output->uses()) {
      if (!use.node->is_return()) readers.push_back(use.node);
    }
  }
  return readers;
}

/// The products that are row-wise, and the row-wise nodes that join them.
NodeSet shared_nodes(const Block& main) {
  NodeSet able;
  for (const Node* node = main.last_node(); node != nullptr; node = node->previous()) {
    if (!is_row_wise(*node)) continue;
    // A view costs nothing beside its reader, and a copy at the end of a phase.
    const auto is_able = [&](const Node* reader) { return able.contains(reader); };
    if (!tensorgraft::Call(*node).op().has(kMovement) || std::ranges::all_of(readers_of(*node), is_able))
      able.insert(node);
  }
  NodeSet shared;
  std::vector<const Node*> found;
  const auto reach = [&](const Node* node) {
    if (able.contains(node) && shared.insert(node).second) found.push_back(node);
  };
  for (const Node* node : main.nodes()) {
    if (is_product(*node)) reach(node);
  }
  while (!found.empty()) {
    const Node& node = *found.back();
    found.pop_back();
    std::ranges::for_each(readers_of(node), reach);
    for (const Value* operand : operands_of(node, true)) reach(operand->producer());
  }
  for (const Node* node : main.nodes()) {
    if (!shared.contains(node) || !reshapes(*node)) continue;
    if (const Node* maker = node->input(0)->producer(); maker != nullptr && !shared.contains(maker))
      shared.erase(node);
  }
  return shared;
}

/// Names sizes so that those which are known to be equal have one name.
class SizeNames {
 public:
  Dim of(const Dims& sizes) {
    auto known = std::ranges::find(seen_, sizes);
    if (known == seen_.end()) known = seen_.insert(known, sizes);
    return Dim::symbol("size" + std::to_string(known - seen_.begin()));
  }

 private:
  std::vector<Dims> seen_;
};

Type type_within(const Phase& phase, const Value& value, SizeNames& names) {
  Type type = value.type;
  type.contents.reset();
  if (!type.shape) return type;
  if (phase.is_shared) {
    const Dims axes = row_axes(value);
    std::fill_n(type.shape->begin(), axes.size(), Dim(1));
    (*type.shape)[axes.size() - 1] = names.of(axes);
  } else {
    for (Dim& size : *type.shape) size = size.is_constant() ? size : names.of({size});
  }
  return type;
}

void add_reshape(const Node& node, Block& block, ValueMap& map) {
  const Value& result = *node.output();
  const size_t leading = row_axes(result).size();
  Ints target(leading, 1);
  target.back() = -1;
  for (const Dim& size : std::span(*result.type.shape).subspan(leading)) target.push_back(size.value());
  Value* shape = block.add_constant("", make_weight(Tensor::of({std::ssize(target)}, target)));
  Node* reshape = block.add_node({"", "Reshape", kNewestOpset}, {map.at(node.input(0)), shape});
  reshape->name = node.name;
  map[&result] = reshape->output();
}

}  // namespace

std::vector<Phase> cut_into_phases(const Block& main) {
  const NodeSet shared = shared_nodes(main);
  if (shared.empty()) return {};
  // Each node goes in the first phase of its kind that has its operands. The odd ones are shared.
  std::vector<Phase> phases;
  std::unordered_map<const Node*, size_t> places;
  std::unordered_set<const Value*> passed(main.outputs().begin(), main.outputs().end());
  for (const Node* node : main.nodes()) {
    const bool is_shared = shared.contains(node);
    const Values operands = operands_of(*node, is_shared);
    size_t place = 0;
    for (const Value* operand : operands) {
      if (operand->producer() != nullptr) place = std::max(place, places.at(operand->producer()));
    }
    if ((place % 2 == 1) != is_shared) ++place;
    places[node] = place;
    phases.resize(std::max(phases.size(), place + 1));
    Phase& phase = phases[place];
    phase.is_shared = is_shared;
    phase.nodes.push_back(node);
    for (const Value* operand : operands) {
      const bool is_own = operand->producer() != nullptr && places.at(operand->producer()) == place;
      if (is_own || operand->constant() || std::ranges::count(phase.inputs, operand) > 0) continue;
      phase.inputs.push_back(operand);
      passed.insert(operand);
    }
  }
  for (Phase& phase : phases) {
    for (const Node* node : phase.nodes) {
      std::ranges::copy_if(node->outputs(), std::back_inserter(phase.outputs),
                           [&](const Value* output) { return passed.contains(output); });
    }
  }
  std::erase_if(phases, [](const Phase& phase) { return phase.outputs.empty(); });
  return phases;
}

std::shared_ptr<Model> model_of(const Phase& phase, const ModelInfo& info) {
  auto model = std::make_shared<Model>();
  model->info = info;
  Block& block = model->main;
  ValueMap map;
  SizeNames names;
  for (const Value* input : phase.inputs) {
    const Type type = type_within(phase, *input, names);
    map[input] = block.add_input(std::to_string(block.inputs().size()), type);
    map[input]->declared = Declaration{type};
  }
  for (const Node* node : phase.nodes) {
    for (const Value* operand : operands_of(*node, phase.is_shared)) {
      if (!map.contains(operand)) map[operand] = block.add_constant(operand->name, operand->constant());
    }
    if (phase.is_shared && reshapes(*node)) {
      add_reshape(*node, block, map);
    } else {
      copy_node(*node, block, map);
    }
  }
  // These were inferred from the sizes of the whole graph.
  block.for_each_node([](const Node& node) {
    for (Value* output : node.outputs()) {
      if (output != nullptr) output->type = {};
    }
  });
  for (const Value* output : phase.outputs)
    block.add_output(map.at(output), {"result" + std::to_string(block.outputs().size())});
  return model;
}

}  // namespace tensorgraft::flow
