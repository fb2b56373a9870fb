#include "tensorgraft/handles.h"

#include <unordered_set>

#include "core/fail.h"
#include "edit/attributes.h"
#include "edit/scopes.h"
#include "edit/types.h"

namespace tensorgraft {
namespace {

Operands operands_of(const Graph& graph, const Values& values) {
  Operands operands;
  for (Value* value : values) {
    value != nullptr ? operands.emplace_back(ValueRef(graph, *value)) : operands.emplace_back();
  }
  return operands;
}

std::vector<ValueRef> handles_of(const Graph& graph, const Values& values) {
  std::vector<ValueRef> handles;
  for (Value* value : values) handles.emplace_back(graph, *value);
  return handles;
}

Type type_of(const ValueRef& handle) {
  const ModelLock lock(handle.graph().model());
  const Value& value = handle.get();
  ensure_types(handle.graph().model());
  return known_type(value);
}

}  // namespace

ValueRef::ValueRef(Graph graph, Value& value) : graph_(std::move(graph)), value_(&origin_of(value)) {}

bool ValueRef::is_alive() const {
  const ModelLock lock(graph_.model(), ModelLock::kRead);
  return !value_->erased();
}

Value& ValueRef::get() const {
  if (!is_alive()) fail("this handle is stale: {} has been removed from its graph", quoted(*value_));
  return *value_;
}

BodyRef ValueRef::body() const {
  const ModelLock lock(graph_.model(), ModelLock::kRead);
  return {graph_, get().block()};
}
std::string ValueRef::name() const {
  const ModelLock lock(graph_.model(), ModelLock::kRead);
  return get().name;
}
DType ValueRef::dtype() const { return type_of(*this).dtype; }
std::optional<std::vector<Dimension>> ValueRef::shape() const { return to_dimensions(type_of(*this).shape); }

std::optional<NodeRef> ValueRef::producer() const {
  const ModelLock lock(graph_.model(), ModelLock::kRead);
  if (Node* node = get().producer()) return NodeRef(graph_, *node);
  return std::nullopt;
}

std::vector<NodeRef> ValueRef::users() const {
  const ModelLock lock(graph_.model(), ModelLock::kRead);
  std::vector<NodeRef> users;
  std::unordered_set<const Node*> seen;
  for (const Use& read : reads_of(get())) {
    if (!read.node->is_return() && seen.insert(read.node).second) users.emplace_back(graph_, *read.node);
  }
  return users;
}

std::optional<Tensor> ValueRef::constant() const {
  const ModelLock lock(graph_.model(), ModelLock::kRead);
  Value& value = get();
  const WeightPtr weight = value.weight() ? value.weight() : weight_behind(value);
  if (!weight) return std::nullopt;
  return weight->tensor();
}

bool NodeRef::is_alive() const {
  const ModelLock lock(graph_.model(), ModelLock::kRead);
  return !node_->erased();
}

Node& NodeRef::get() const {
  if (!is_alive()) fail("this handle is stale: node {} has been removed from its graph", node_->path());
  return *node_;
}

BodyRef NodeRef::body() const {
  const ModelLock lock(graph_.model(), ModelLock::kRead);
  return {graph_, get().block()};
}
std::string NodeRef::name() const {
  const ModelLock lock(graph_.model(), ModelLock::kRead);
  return get().name;
}
std::string NodeRef::path() const {
  const ModelLock lock(graph_.model(), ModelLock::kRead);
  return get().path();
}
std::string NodeRef::op_type() const {
  const ModelLock lock(graph_.model(), ModelLock::kRead);
  return get().op.type;
}
std::string NodeRef::domain() const {
  const ModelLock lock(graph_.model(), ModelLock::kRead);
  return get().op.domain;
}
Operands NodeRef::inputs() const {
  const ModelLock lock(graph_.model(), ModelLock::kRead);
  return operands_of(graph_, get().inputs());
}
Operands NodeRef::outputs() const {
  const ModelLock lock(graph_.model(), ModelLock::kRead);
  return operands_of(graph_, get().outputs());
}

ValueRef NodeRef::input(size_t index) const {
  const ModelLock lock(graph_.model(), ModelLock::kRead);
  if (Value* value = get().input(index)) return {graph_, *value};
  fail("{} has no input {}", path(), index);
}

ValueRef NodeRef::output(size_t index) const {
  const ModelLock lock(graph_.model(), ModelLock::kRead);
  if (Value* value = get().output(index)) return {graph_, *value};
  fail("{} has no output {}", path(), index);
}

AttributeMap NodeRef::attributes() const {
  const ModelLock lock(graph_.model(), ModelLock::kRead);
  AttributeMap attributes;
  for (const Attribute& attribute : get().attributes) {
    if (auto value = attribute_value(attribute)) attributes.emplace(attribute.name, std::move(*value));
  }
  return attributes;
}

std::map<std::string, BodyRef> NodeRef::bodies() const {
  const ModelLock lock(graph_.model(), ModelLock::kRead);
  std::map<std::string, BodyRef> bodies;
  for (const Body& body : get().bodies()) bodies.emplace(body.name, BodyRef(graph_, *body.block));
  return bodies;
}

BodyRef::BodyRef(const Graph& graph) : BodyRef(graph, graph.model().main) {}

bool BodyRef::is_alive() const {
  const ModelLock lock(graph_.model(), ModelLock::kRead);
  return block_->owner() == nullptr || !block_->owner()->erased();
}

Block& BodyRef::get() const {
  if (!is_alive()) {
    fail("this handle is stale: its node {} has been removed from its graph", block_->owner()->path());
  }
  return *block_;
}

std::optional<NodeRef> BodyRef::owner() const {
  const ModelLock lock(graph_.model(), ModelLock::kRead);
  if (Node* node = get().owner()) return NodeRef(graph_, *node);
  return std::nullopt;
}

std::vector<ValueRef> BodyRef::inputs() const {
  const ModelLock lock(graph_.model(), ModelLock::kRead);
  return handles_of(graph_, get().inputs());
}
std::vector<ValueRef> BodyRef::outputs() const {
  const ModelLock lock(graph_.model(), ModelLock::kRead);
  return handles_of(graph_, get().outputs());
}

std::vector<NodeRef> BodyRef::nodes() const {
  const ModelLock lock(graph_.model(), ModelLock::kRead);
  std::vector<NodeRef> nodes;
  for (Node* node : get().nodes()) nodes.emplace_back(graph_, *node);
  return nodes;
}

}  // namespace tensorgraft
