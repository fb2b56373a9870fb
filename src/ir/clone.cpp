#include "ir/clone.h"

namespace tensorgraft {
namespace {

void pair_up(const Value& from, Value* to, ValueMap& map) {
  to->type = from.type;
  to->declared = from.declared;
  to->extras = from.extras;
  map[&from] = to;
}

}  // namespace

Node* copy_node(const Node& node, Block& to, ValueMap& map, Node* before) {
  Values inputs;
  for (const Value* input : node.inputs()) inputs.push_back(input != nullptr ? map.at(input) : nullptr);
  Node* copy = to.add_node(node.op, inputs, 0, before);
  copy->name = node.name;
  copy->attributes = node.attributes;
  copy->extras = node.extras;
  for (const Body& body : node.bodies()) copy_block(*body.block, copy->add_body(body.name, body.extras), map);
  for (const Value* output : node.outputs()) {
    output != nullptr ? pair_up(*output, copy->add_output(output->name), map) : copy->skip_output();
  }
  return copy;
}

void copy_nodes(const Block& from, Block& to, ValueMap& map, Node* before) {
  for (const Value* constant : from.constants()) {
    pair_up(*constant, to.add_constant(constant->name, constant->weight()), map);
  }
  for (const Node* node : from.nodes()) copy_node(*node, to, map, before);
}

void copy_block(const Block& from, Block& to, ValueMap& map) {
  to.name = from.name;
  to.extras = from.extras;
  for (const Value* input : from.inputs())
    pair_up(*input, to.add_input(input->name, {}, input->weight()), map);
  for (const Value* capture : from.captures()) map[capture] = to.capture(map.at(capture->outer()));
  copy_nodes(from, to, map);
  for (size_t i = 0; i < from.outputs().size(); ++i)
    to.add_output(map.at(from.outputs()[i]), from.ports()[i]);
}

void copy_function(const Function& function, Model& to) {
  Function& added = *to.functions.emplace_back(std::make_unique<Function>());
  added.info = function.info;
  ValueMap map;
  copy_block(function.body, added.body, map);
}

std::unique_ptr<Model> clone(const Model& model) {
  const ModelLock lock(model, ModelLock::kRead);
  auto copy = std::make_unique<Model>();
  copy->info = model.info;
  ValueMap map;
  copy_block(model.main, copy->main, map);
  for (const auto& function : model.functions) copy_function(*function, *copy);
  return copy;
}

}  // namespace tensorgraft
