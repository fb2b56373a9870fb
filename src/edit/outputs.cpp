#include <algorithm>

#include "core/fail.h"
#include "core/nearest.h"
#include "edit/retype.h"
#include "edit/rewire.h"
#include "edit/scopes.h"
#include "edit/types.h"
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

void add_body_output(Value& value, const Type& type) {
  // Other runtimes want each output of a body to be a result of its own, which a new name brings about.
  const bool is_plain = value.producer() != nullptr && !value.is_output();
  value.block().add_output(
      &value, {is_plain ? value.name : free_name(value.block(), "exposed"), declaration_of(type)});
}

/// Gives the owner of the value's body one more result, which holds the value. `type` becomes that result's.
Value& lift(Value& value, Type& type) {
  Node& owner = *value.block().owner();
  add_body_output(value, type);
  if (owner.is("If")) {
    const Tensor empty(type.dtype, Shape(std::max(type.rank(), 1), 0));
    for (const Body& body : owner.bodies()) {
      if (body.block.get() == &value.block()) continue;
      add_body_output(*body.block->add_constant("", make_weight(empty)), Type::of(Datum(empty)));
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

}  // namespace

ValueRef expose(const ValueRef& value, const std::string& name) {
  Value* current = &value.get();
  Block& main = value.graph().model().main;
  const std::string port = !name.empty()            ? name
                           : !current->name.empty() ? current->name
                                                    : free_name(main, "output");
  for (size_t i = 0; i < main.ports().size(); ++i) {
    if (main.ports()[i].name == port && main.outputs()[i] == current) return value;
  }
  check_name_is_free(main, port, current);
  ensure_types(value.graph().model());
  Type type = known_type(*current);
  check_can_leave(*current, type);

  if (&current->block() != &main) {
    while (&current->block() != &main) current = &lift(*current, type);
    retype({current->producer()});
    if (current->type.shape) type = current->type;
  }
  if (current->name.empty()) current->name = port;
  main.add_output(current, {port, declaration_of(type)});
  return {value.graph(), *current};
}

void remove_output(const Graph& graph, const std::string& name) {
  Block& main = graph.model().main;
  std::vector<std::string> names;
  for (const Port& port : main.ports()) {
    if (port.name == name) return main.remove_output(names.size());
    names.push_back(port.name);
  }
  fail("the graph has no output named '{}'{}", name, nearest_names(name, names));
}

}  // namespace tensorgraft
