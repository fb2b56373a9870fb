// Adding, changing and removing nodes.

#include <algorithm>

#include "core/fail.h"
#include "core/nearest.h"
#include "edit/attributes.h"
#include "edit/builder/signature.h"
#include "edit/edit_cache.h"
#include "edit/function_types.h"
#include "edit/retype.h"
#include "edit/rewire.h"
#include "edit/scopes.h"
#include "edit/types.h"
#include "ops/call.h"
#include "ops/infer_types.h"
#include "ops/known_opsets.h"
#include "ops/registry.h"
#include "tensorgraft/edit.h"

namespace tensorgraft {
namespace {

OpId operator_in(const Model& model, const std::string& domain, const std::string& type) {
  if (type.empty()) fail("a node needs an operator type");
  OpId id{domain == "ai.onnx" ? "" : domain, type};
  id.version = id.domain.empty() ? kNewestOpset : id.domain == kServingDomain ? kServingVersion : 1;
  for (const Opset& opset : model.info.opsets) {
    if (opset.domain == id.domain) id.version = opset.version;
  }
  if (!id.domain.empty() || Registry::get().find(id) != nullptr) return id;

  std::vector<std::string> types;
  for (const Op* op : Registry::get().all()) {
    if (!op->domain.empty()) continue;
    if (op->type == type) fail("{} needs opset {} but the model has {}", type, op->first_version, id.version);
    types.push_back(op->type);
  }
  fail("ONNX has no operator named '{}'{}", type, nearest_names(type, std::move(types)));
}

Block& block_for(const Graph& graph, const Values& inputs, const std::optional<BodyRef>& body) {
  if (body && &body->graph().model() != &graph.model()) fail("the body belongs to another graph");
  Block* block = body ? &body->get() : &graph.model().main;
  for (const Value* input : inputs) {
    if (input == nullptr || encloses(input->block(), *block)) continue;
    if (body || !encloses(*block, input->block())) {
      fail("the new node cannot read {}, which exists only inside a body of {}", quoted(*input),
           input->block().owner()->path());
    }
    block = &input->block();
  }
  return *block;
}

/// The node that follows the last producer of these values of the block.
Node* place_behind(NodeOrder& order, const Block& block, const Values& inputs) {
  const Node* last = nullptr;
  for (const Value* input : inputs) {
    const Node* producer = input != nullptr ? input->producer() : nullptr;
    if (producer != nullptr && (last == nullptr || order.precedes(last, producer))) last = producer;
  }
  return last == nullptr ? block.first_node() : last->next();
}

void check_attribute_name(const OpId& id, const std::string& name) {
  const Op* op = Registry::get().find(id);
  if (op == nullptr || op->setting(name) != nullptr) return;
  fail("{} of opset {} has no attribute '{}'{}", id.type, id.version, name,
       nearest_names(name, op->attribute_names()));
}

void check_node_name(NameIndex& names, const Block& block, const std::string& name, const Node* except) {
  if (name.empty()) return;
  for (const Node* node : names.nodes(&block, name)) {
    if (node != except && node->name == name) fail("the graph already has a node named '{}'", name);
  }
}

void check_unread(const Node& node, size_t first_result) {
  for (size_t i = first_result; i < node.outputs().size(); ++i) {
    if (node.output(i) == nullptr) continue;
    for (const Use& read : reads_of(*node.output(i))) {
      fail("cannot remove {}: {} is still {}", node.path(), quoted(*node.output(i)),
           read.node->is_return() ? "an output" : "read by " + read.node->path());
    }
  }
}

void infer_or_throw(Node& node) {
  try {
    if (find_op(node) != nullptr) infer_node(node);
  } catch (...) {
    rethrow_at(node);
  }
}

/// The engines take more element types than ONNX allows, but other runtimes would refuse the saved file.
void check_against_signature(const Node& node) {
  try {
    if (const Signature* signature = find_signature(node.op)) check_input_types(node, *signature);
  } catch (...) {
    rethrow_at(node);
  }
}

/// The nodes of the result's own block that compute it, as far back as the first of these reads.
NodeSet nodes_behind(NodeOrder& order, const Value& result, const std::vector<Use>& reads) {
  const Node* first = nullptr;
  for (const Use& read : reads) {
    const Node* reader = ancestor_in(result.block(), *read.node);
    if (reader == nullptr || reader->is_return()) continue;
    if (first == nullptr || order.precedes(reader, first)) first = reader;
  }
  NodeSet nodes;
  std::vector<const Value*> pending = {&result};
  while (first != nullptr && !pending.empty()) {
    Node* producer = pending.back() != nullptr ? pending.back()->producer() : nullptr;
    pending.pop_back();
    if (producer == nullptr || order.precedes(producer, first) || !nodes.insert(producer).second) continue;
    for (const Value* operand : producer->operands()) pending.push_back(operand);
  }
  return nodes;
}

}  // namespace

NodeRef add_node(const Graph& graph, const std::string& op_type, const Operands& inputs,
                 const AttributeMap& attributes, const NodeOptions& options) {
  Model& model = graph.model();
  const ModelLock lock(model);
  NameIndex& names = names_of(model);
  Values values;
  for (const std::optional<ValueRef>& input : inputs)
    values.push_back(input ? &value_in(graph, *input) : nullptr);
  while (!values.empty() && values.back() == nullptr) values.pop_back();
  Block& block = block_for(graph, values, options.body);
  const OpId id = operator_in(model, options.domain, op_type);
  for (const auto& [name, value] : attributes) check_attribute_name(id, name);
  Attributes converted = to_attributes(id, attributes);
  check_node_name(names, block, options.name, nullptr);
  for (const std::string& name : options.outputs) {
    names.check_is_free(block, name);
    if (!name.empty() && std::count(options.outputs.begin(), options.outputs.end(), name) > 1) {
      fail("two results of the new {} are named '{}'", op_type, name);
    }
  }
  Values outer = values;
  std::erase_if(outer, [&](const Value* value) { return value == nullptr || &value->block() == &block; });
  for (const Value* value : outer) check_readable(model, *value, {block.owner()});

  ensure_types(model);
  for (Value*& value : values) value = value != nullptr ? block.capture(value) : nullptr;
  Node* node = block.add_node(id, values, 0, place_behind(cache_of(model).order, block, values));
  node->name = options.name;
  node->attributes = std::move(converted);
  for (const std::string& name : options.outputs) node->add_output(name);
  try {
    if (!FunctionTypes(model).infer(*node)) infer_or_throw(*node);
    check_against_signature(*node);
  } catch (...) {
    erase_node(*node);
    throw;
  }
  for (const Value* value : outer) order_behind(model, *value, {node});
  names.note(*node);
  return {graph, *node};
}

void set_input(const NodeRef& node, size_t index, const std::optional<ValueRef>& value) {
  const ModelLock lock(node.graph().model());
  Node& reader = node.get();
  const Op* op = find_op(reader);
  const size_t count = reader.inputs().size();
  const bool is_open_ended = op == nullptr || op->most_inputs == Op::kAny;
  const size_t limit = is_open_ended ? count + 1 : std::max(count, static_cast<size_t>(op->most_inputs));
  if (index >= limit) fail("{} cannot have an input {}: it has {} inputs", reader.path(), index, count);
  ensure_types(node.graph().model());
  if (value)
    return redirect(node.graph().model(), {{&reader, static_cast<int>(index)}},
                    value_in(node.graph(), *value));

  if (op != nullptr && index < static_cast<size_t>(op->least_inputs)) {
    fail("{}: input {} of {} cannot be left out", reader.path(), index, op->type);
  }
  if (index >= count) return;
  Values inputs = reader.inputs();
  Value* before = std::exchange(inputs[index], nullptr);
  if (index + 1 == count && !reader.is("Loop")) inputs.pop_back();
  reader.set_inputs(inputs);
  release(before);
  retype(node.graph().model(), {&reader});
}

void set_attribute(const NodeRef& node, const std::string& name, const std::optional<AttributeValue>& value) {
  const ModelLock lock(node.graph().model());
  Node& target = node.get();
  if (target.body(name) != nullptr) fail("'{}' is a body of {}; edit its nodes instead", name, target.path());
  if (target.attribute(name) == nullptr) check_attribute_name(target.op, name);
  ensure_types(node.graph().model());
  if (value) {
    target.set_attribute(to_attribute(target.op, name, *value));
  } else {
    std::erase_if(target.attributes, [&](const Attribute& attribute) { return attribute.name == name; });
  }
  std::vector<Node*> changed = {&target};
  if (target.is("Constant") && target.output() != nullptr) {
    for (const Use& use : reads_of(*target.output())) changed.push_back(use.node);
  }
  retype(node.graph().model(), changed);
}

void replace(const ValueRef& value, const ValueRef& replacement) {
  const ModelLock lock(value.graph().model());
  Value& to = value_in(value.graph(), replacement);
  const std::vector<Use> reads = reads_of(value.get());
  ensure_types(value.graph().model());
  redirect(value.graph().model(), reads, to);
}

void insert_after(const ValueRef& value, const ValueRef& result) {
  const ModelLock lock(value.graph().model());
  Value& to = value_in(value.graph(), result);
  std::vector<Use> reads = reads_of(value.get());
  const NodeSet computing = nodes_behind(cache_of(value.graph().model()).order, to, reads);
  const size_t kept = std::erase_if(
      reads, [&](const Use& read) { return computing.contains(ancestor_in(to.block(), *read.node)); });
  if (kept == 0) fail("{} is not computed from {}; use replace", quoted(to), quoted(value.get()));
  ensure_types(value.graph().model());
  redirect(value.graph().model(), reads, to);
}

void remove(const NodeRef& node) {
  const ModelLock lock(node.graph().model());
  check_unread(node.get(), 0);
  erase_node(node.get());
}

void bypass(const NodeRef& node, size_t input) {
  const ModelLock lock(node.graph().model());
  check_unread(node.get(), 1);
  replace(node.output(), node.input(input));
  erase_node(node.get());
}

void rename(const NodeRef& node, const std::string& name) {
  const ModelLock lock(node.graph().model());
  NameIndex& names = names_of(node.graph().model());
  check_node_name(names, node.get().block(), name, &node.get());
  node.get().name = name;
  names.note(node.get());
}

}  // namespace tensorgraft
