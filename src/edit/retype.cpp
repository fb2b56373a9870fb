#include "edit/retype.h"

#include <set>

#include "edit/edit_cache.h"
#include "edit/function_types.h"
#include "edit/scopes.h"
#include "ops/infer_types.h"

namespace tensorgraft {
namespace {

/// A type of unknown rank may have changed although it compares equal.
bool is_unchanged(const Type& before, const Type& now) { return now.shape && before == now; }

/// A Loop's counter and condition take their ranks from their declarations.
bool is_loop_control(const Value& value) {
  const Block& body = value.block();
  if (value.kind() != Value::Kind::kInput || !body.owner()->is("Loop")) return false;
  return &value == body.inputs()[0] || &value == body.inputs()[1];
}

void update_declarations(Value& value, const Type& before) {
  if (is_unchanged(before, value.type)) return;
  if (value.kind() == Value::Kind::kResult) {
    value.declared.reset();
  } else if (value.kind() == Value::Kind::kInput && value.block().owner() != nullptr &&
             !is_loop_control(value)) {
    redeclare(value.declared, before, value.type);
  }
  for (const Use& use : value.uses()) {
    if (use.node->is_return()) redeclare(value.block().port(use.index).declared, before, value.type);
  }
}

/// Infers one node, and returns the results whose readers must follow.
Values infer_again(Node& node, EditCache& cache) {
  std::vector<std::pair<Value*, Type>> earlier;
  const auto forget = [&](Value& value) {
    if (value.kind() != Value::Kind::kConstant) earlier.emplace_back(&value, std::exchange(value.type, {}));
  };
  for (const Body& body : node.bodies()) {
    for_each_value(*body.block, forget);
    for_each_block(*body.block, [&](const Block& block) {
      for (Value* capture : block.captures()) forget(*capture);
    });
  }
  for (Value* result : node.outputs()) {
    if (result != nullptr) forget(*result);
  }
  try {
    infer_node(node);
  } catch (const Error&) {
    // The results stay unknown until another edit mends the node.
  }
  Values changed;
  for (const auto& [value, before] : earlier) {
    update_declarations(*value, before);
    if (value->producer() != &node || is_unchanged(before, value->type)) continue;
    if (before != value->type || cache.doubted.insert(value).second) changed.push_back(value);
  }
  return changed;
}

/// Whether the types of a node's results are still what its operands give.
bool keeps_types(Node& node) {
  if (node.is_return() || !node.bodies().empty()) return false;
  std::vector<std::pair<Value*, Type>> earlier;
  for (Value* result : node.outputs()) {
    if (result != nullptr) earlier.emplace_back(result, std::exchange(result->type, {}));
  }
  try {
    infer_node(node);
  } catch (const Error&) {
    // The types are left unknown, and so count as changed.
  }
  bool is_kept = true;
  for (auto& [result, before] : earlier) {
    is_kept &= is_unchanged(before, result->type);
    result->type = std::move(before);
  }
  return is_kept;
}

}  // namespace

void retype(Model& model, const std::vector<Node*>& changed) {
  EditCache& cache = cache_of(model);
  FunctionTypes calls(model);
  std::set<Node*, decltype(cache.order.comparer())> pending(cache.order.comparer());
  for (Node* node : changed) {
    if (node->block().owner() != nullptr && keeps_types(*node)) continue;
    // A change inside a Loop can reach any part of it through a state, so the whole of it is inferred.
    while (node->block().owner() != nullptr) node = node->block().owner();
    if (!node->is_return()) pending.insert(node);
  }
  while (!pending.empty()) {
    for (const Value* result : infer_again(*pending.extract(pending.begin()).value(), cache)) {
      for (const Use& use : result->uses()) {
        if (!use.node->is_return()) pending.insert(use.node);
      }
    }
  }
}

void retype_readers(Model& model, Value& value, const Type& before) {
  if (is_unchanged(before, value.type) && !may_decide_shapes(value)) return;
  update_declarations(value, before);
  std::vector<Node*> readers;
  // A capture holds a copy of the type, which only its body's owner renews.
  for (const Use& use : is_unchanged(before, value.type) ? reads_of(value) : value.uses())
    readers.push_back(use.node);
  retype(model, readers);
}

void redeclare(std::optional<Declaration>& declared, const Type& before, const Type& now) {
  if (!declared || is_unchanged(before, now)) return;
  const Type old = declared->type;
  Type type = declaration_of(now).type;
  if (type.dtype == DType::kUndefined) {
    type.dtype = old.dtype;
    type.is_sequence = old.is_sequence;
    type.is_optional = old.is_optional;
  }
  // Where inference never knew the rank, the file's word is all that there is.
  if (!now.shape && !before.shape && old.shape) type.shape = unknown_dims(old.shape->size());
  for (int axis = 0; type.rank() == old.rank() && axis < type.rank(); ++axis) {
    Dim& size = (*type.shape)[axis];
    const bool reads_the_same = before.rank() == now.rank() &&
                                (!now.shape || (*before.shape)[axis].text() == (*now.shape)[axis].text());
    if (reads_the_same && !size.is_constant() && (*old.shape)[axis].symbol_name()) size = (*old.shape)[axis];
  }
  declared->type = std::move(type);
  // Only the bytes can describe a map, which has no element type here.
  if (declared->type.dtype != DType::kUndefined) declared->wire_type.clear();
}

Declaration declaration_of(const Type& type) {
  Declaration declared{type};
  declared.type.contents.reset();
  if (!type.shape) return declared;
  for (Dim& size : *declared.type.shape) {
    if (!size.is_constant() && !size.symbol_name()) size = Dim::unknown();
  }
  return declared;
}

bool may_decide_shapes(Value& value) {
  const WeightPtr weight = weight_behind(value);
  return weight && weight->size() <= kMostTracked;
}

bool contradict(const Type& a, const Type& b) {
  if (a.dtype != DType::kUndefined && b.dtype != DType::kUndefined) {
    if (a.dtype != b.dtype || a.is_sequence != b.is_sequence) return true;
  }
  if (!a.shape || !b.shape) return false;
  if (a.rank() != b.rank()) return true;
  for (int axis = 0; axis < a.rank(); ++axis) {
    if (differ((*a.shape)[axis], (*b.shape)[axis])) return true;
  }
  return false;
}

}  // namespace tensorgraft
