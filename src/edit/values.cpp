// Inputs, constants, names and declared types.

#include <algorithm>

#include "core/arrays/strided_copy.h"
#include "core/fail.h"
#include "core/nearest.h"
#include "edit/edit_cache.h"
#include "edit/retype.h"
#include "edit/rewire.h"
#include "edit/scopes.h"
#include "edit/types.h"
#include "tensorgraft/edit.h"

namespace tensorgraft {
namespace {

bool is_graph_input(const Value& value) {
  return value.kind() == Value::Kind::kInput && value.block().owner() == nullptr;
}

WeightPtr weight_from(const Tensor& tensor) {
  if (!tensor.defined()) fail("a constant needs a defined tensor");
  return make_weight(tensor.clone());
}

Tensor filled(const Tensor& scalar, const Shape& shape) {
  Tensor tensor(scalar.dtype(), shape);
  const size_t width = size_of(scalar.dtype());
  for (int64_t i = 0; i < tensor.size(); ++i) {
    copy_elements(scalar.dtype(), scalar.bytes(), tensor.bytes() + i * width, 1);
  }
  return tensor;
}

/// Makes an input or a constant the constant `weight`, so that its handles stay valid.
void set_weight(Model& model, Value& value, WeightPtr weight) {
  const Type before = value.type;
  value.block().freeze_input(&value, std::move(weight));
  value.declared.reset();
  retype_readers(model, value, before);
}

void set_input_type(Model& model, Value& input, Type type) {
  const Type before = std::exchange(input.type, std::move(type));
  input.declared = Declaration{input.type, "", input.declared ? input.declared->extras : ""};
  retype_readers(model, input, before);
}

/// Whether the type had the symbol.
bool substitute(Type& type, const std::string& name, int64_t size) {
  if (!type.shape) return false;
  const Dims before = *type.shape;
  std::replace(type.shape->begin(), type.shape->end(), Dim::symbol(name), Dim(size));
  return before != *type.shape;
}

}  // namespace

ValueRef add_input(const Graph& graph, const std::string& name, DType dtype,
                   const std::optional<std::vector<Dimension>>& shape) {
  const ModelLock lock(graph.model());
  if (name.empty() || dtype == DType::kUndefined) fail("an input needs a name and an element type");
  Block& main = graph.model().main;
  NameIndex& names = names_of(graph.model());
  names.check_is_free(main, name);
  Value* input = names.note(main.add_input(name, {dtype, from_dimensions(shape)}));
  input->declared = Declaration{input->type};
  return {graph, *input};
}

ValueRef add_constant(const Graph& graph, const Tensor& tensor, const std::string& name) {
  const ModelLock lock(graph.model());
  Block& main = graph.model().main;
  NameIndex& names = names_of(graph.model());
  names.check_is_free(main, name);
  return {graph, *names.note(main.add_constant(name, weight_from(tensor)))};
}

void rename(const ValueRef& value, const std::string& name) {
  const ModelLock lock(value.graph().model());
  Value& target = value.get();
  Block& block = target.block();
  if (name.empty()) fail("{} cannot be given an empty name", quoted(target));
  NameIndex& names = names_of(value.graph().model());
  names.check_is_free(block, name, &target);
  // Of several outputs that hold the value, the one that shares its name is meant.
  int renamed = -1;
  for (const Use& use : target.uses()) {
    if (!use.node->is_return()) continue;
    const Port& port = block.port(use.index);
    if (port.name == name) {
      renamed = use.index;
      break;
    }
    if (port.name == target.name || (renamed < 0 && !is_graph_input(target))) renamed = use.index;
  }
  names.rename(target, name);
  if (renamed < 0) return;
  block.port(renamed).name = name;
  names.note_output(block, renamed);
}

ValueRef pin(const ValueRef& value, const Tensor& tensor) {
  const ModelLock lock(value.graph().model());
  Value& target = value.get();
  ensure_types(value.graph().model());
  const Type type = known_type(target);
  const bool fills = tensor.defined() && tensor.rank() == 0 && type.is_static();
  WeightPtr weight = fills ? make_weight(filled(tensor, to_ints(*type.shape))) : weight_from(tensor);
  if (!type.is_tensor() || contradict(type, Type::of(weight->dtype(), to_dims(weight->shape())))) {
    fail("cannot pin {}, which is {}, to {}", quoted(target), type.text(), Type::of(Datum(tensor)).text());
  }
  if (is_graph_input(target) || target.kind() == Value::Kind::kConstant) {
    set_weight(value.graph().model(), target, std::move(weight));
    return value;
  }
  // A body's input stays in use by its owner, and so keeps its name.
  const std::string name = target.producer() != nullptr ? target.name : "";
  NameIndex& names = names_of(value.graph().model());
  if (!name.empty()) names.rename(target, "");
  Value* constant = names.note(target.block().add_constant(name, std::move(weight)));
  redirect(value.graph().model(), reads_of(target), *constant);
  return {value.graph(), *constant};
}

void replace_weight(const ValueRef& weight, const Tensor& tensor) {
  const ModelLock lock(weight.graph().model());
  Value& target = weight.get();
  const WeightPtr before = target.weight() ? target.weight() : weight_behind(target);
  if (!before) fail("{} is not a weight; use pin to make it a constant", quoted(target));
  if (tensor.dtype() != before->dtype()) {
    fail("{} is {} but its replacement is {}", quoted(target), name_of(before->dtype()),
         name_of(tensor.dtype()));
  }
  ensure_types(weight.graph().model());
  Node* node = target.producer();
  if (node == nullptr) return set_weight(weight.graph().model(), target, weight_from(tensor));
  node->attributes = {Attribute("value", weight_from(tensor))};
  retype(weight.graph().model(), {node});
  retype_readers(weight.graph().model(), target, target.type);
}

void declare(const ValueRef& value, DType dtype, const std::optional<std::vector<Dimension>>& shape) {
  const ModelLock lock(value.graph().model());
  Value& target = value.get();
  if (dtype == DType::kUndefined) fail("{} cannot be declared without an element type", quoted(target));
  ensure_types(value.graph().model());
  Type type{dtype, from_dimensions(shape), target.type.is_sequence, target.type.is_optional};
  const WeightPtr& weight = target.weight();
  const bool is_free = is_graph_input(target) && !weight;
  const Type fixed = weight ? Type::of(weight->dtype(), to_dims(weight->shape())) : target.type;
  if (!is_free && contradict(fixed, type)) {
    fail("cannot declare {} as {}: it is {}", quoted(target), type.text(), fixed.text());
  }
  if (is_graph_input(target)) return set_input_type(value.graph().model(), target, std::move(type));
  if (target.producer() == nullptr) fail("{} is neither an input of the graph nor a result", quoted(target));
  cache_of(value.graph().model()).doubted.clear();
  if (!target.is_output()) target.declared = Declaration{type};
  for (const Use& use : target.uses()) {
    if (use.node->is_return()) target.block().port(use.index).declared = Declaration{type};
  }
}

void fix_dimension(const Graph& graph, const std::string& name, int64_t size) {
  const ModelLock lock(graph.model());
  if (size < 0) fail("dimension '{}' cannot have the size {}", name, size);
  Block& main = graph.model().main;
  std::vector<std::string> names;
  for (const Value* input : main.inputs()) {
    for (const Dim& dim : input->type.shape.value_or(Dims())) names.push_back(dim.symbol_name().value_or(""));
  }
  if (name.empty() || std::find(names.begin(), names.end(), name) == names.end()) {
    fail("no input has a dimension named '{}'{}", name, nearest_names(name, names));
  }
  ensure_types(graph.model());
  for (Value* input : main.inputs()) {
    Type type = input->type;
    if (substitute(type, name, size)) set_input_type(graph.model(), *input, std::move(type));
  }
  // An output may go by the name where inference cannot follow it.
  for (size_t i = 0; i < main.ports().size(); ++i) {
    std::optional<Declaration>& declared = main.port(i).declared;
    if (declared && substitute(declared->type, name, size)) declared->wire_type.clear();
  }
}

}  // namespace tensorgraft
