#include <algorithm>

#include "core/fail.h"
#include "core/nearest.h"
#include "edit/edit_cache.h"
#include "edit/retype.h"
#include "edit/rewire.h"
#include "edit/scopes.h"
#include "edit/types.h"
#include "ops/onnx/control/iteration.h"
#include "tensorgraft/edit.h"

namespace tensorgraft {
namespace {

void check_can_leave(const Value& value, const Type& type) {
  for (const Node* owner = value.block().owner(); owner != nullptr; owner = owner->block().owner()) {
    const bool is_known =
        owner->is("If") || owner->is("Loop") || owner->is("Scan") || owner->is("SequenceMap");
    const size_t expected = owner->outputs().size() + (owner->is("Loop") ? 1 : 0);
    const bool is_sound = std::all_of(owner->bodies().begin(), owner->bodies().end(), [&](const Body& body) {
      return body.block->outputs().size() == expected;
    });
    if (!is_known || !is_sound) fail("cannot bring {} out of {}", quoted(value), owner->path());
    if (!type.is_tensor() || type.dtype == DType::kUndefined) {
      fail("only a tensor of known element type can leave {}, but {} is {}", owner->path(), quoted(value),
           type.text());
    }
  }
}

void add_body_output(NameIndex& names, Value& value, const Type& type) {
  // Other runtimes want each output of a body to be a result of its own, which a new name brings about.
  const bool is_plain = value.producer() != nullptr && !value.is_output();
  value.block().add_output(
      &value, {is_plain ? value.name : names.free_name(value.block(), "exposed"), declaration_of(type)});
  names.note_output(value.block(), value.block().ports().size() - 1);
}

/// Gives the owner of the value's body one more result, which holds the value. `type` becomes that result's.
Value& lift(NameIndex& names, Value& value, Type& type) {
  Node& owner = *value.block().owner();
  add_body_output(names, value, type);
  if (owner.is("If")) {
    const Tensor empty(type.dtype, Shape(std::max(type.rank(), 1), 0));
    for (const Body& body : owner.bodies()) {
      if (body.block.get() == &value.block()) continue;
      add_body_output(names, *body.block->add_constant("", make_weight(empty)), Type::of(Datum(empty)));
    }
    type = either(type, Type::of(Datum(empty)));
  } else if (owner.is("SequenceMap")) {
    type.is_sequence = true;
  } else if (type.shape) {
    type.shape->insert(type.shape->begin(), Dim::unknown());
  }
  for (Attribute& attribute : owner.attributes) {
    auto* list = std::get_if<Ints>(&attribute.content);
    if (list != nullptr && attribute.name.starts_with("scan_output_")) list->push_back(0);
  }
  return *owner.add_output();
}

/// The type of the result that `lift` has just made for a value of the node's own body, where that follows
/// without inferring the whole body again.
std::optional<Type> lifted_type(const Node& owner, const Value& value) {
  if (value.block().owner() != &owner || !value.type.shape) return std::nullopt;
  if (owner.is("If") && owner.bodies().size() == 2 && owner.input(0) != nullptr) {
    if (const auto& known = owner.input(0)->type.contents; known && all_constant(*known)) return std::nullopt;
    return either(owner.bodies()[0].block->outputs().back()->type,
                  owner.bodies()[1].block->outputs().back()->type);
  }
  // All that a Loop stacks has one count of trips, and its states come first among its results.
  const size_t count = owner.outputs().size();
  if (!owner.is("Loop") || count < 2 || count < owner.inputs().size()) return std::nullopt;
  const Value* stacked = owner.output(count - 2);
  if (stacked == nullptr || stacked->type.rank() < 1) return std::nullopt;
  Type type = any_one_of(value.type);
  type.shape->insert(type.shape->begin(), stacked->type.shape->front());
  return type;
}

}  // namespace

ValueRef expose(const ValueRef& value, const std::string& name) {
  Model& model = value.graph().model();
  const ModelLock lock(model);
  NameIndex& names = names_of(model);
  Value* current = &value.get();
  Block& main = model.main;
  const std::string port = !name.empty()            ? name
                           : !current->name.empty() ? current->name
                                                    : names.free_name(main, "output");
  for (const size_t position : names.outputs(main, port)) {
    if (main.outputs()[position] == current) return value;
  }
  names.check_is_free(main, port, current);
  ensure_types(model);
  Type type = known_type(*current);
  check_can_leave(*current, type);

  if (&current->block() != &main) {
    while (&current->block() != &main) current = &lift(names, *current, type);
    if (std::optional<Type> known = lifted_type(*current->producer(), value.get())) {
      current->type = std::move(*known);
    } else {
      retype(model, {current->producer()});
    }
    if (current->type.shape) type = current->type;
  }
  if (current->name.empty()) names.rename(*current, port);
  main.add_output(current, {port, declaration_of(type)});
  names.note_output(main, main.ports().size() - 1);
  return {value.graph(), *current};
}

void remove_output(const Graph& graph, const std::string& name) {
  const ModelLock lock(graph.model());
  Block& main = graph.model().main;
  const std::vector<size_t> found = names_of(graph.model()).outputs(main, name);
  if (!found.empty()) return main.remove_output(found[0]);
  std::vector<std::string> names;
  for (const Port& port : main.ports()) names.push_back(port.name);
  fail("the graph has no output named '{}'{}", name, nearest_names(name, names));
}

}  // namespace tensorgraft
