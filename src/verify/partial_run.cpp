#include "verify/partial_run.h"

#include <algorithm>

#include "core/fail.h"
#include "edit/retype.h"

namespace tensorgraft {
namespace {

/// Visits each value that `pending` depends on once, and goes on behind those for which `enters` is true.
void walk_back(Values pending, FunctionRef<bool(Value&)> enters) {
  PartialRun::ValueSet seen;
  while (!pending.empty()) {
    Value* value = pending.back();
    pending.pop_back();
    if (value == nullptr || !seen.insert(value).second) continue;
    if (!enters(*value) || value->producer() == nullptr) continue;
    for (Value* operand : value->producer()->operands()) pending.push_back(operand);
  }
}

}  // namespace

PartialRun::PartialRun(const Side& side, Graph graph, const Feeds& feeds, ValueSet joints)
    : side_(side), graph_(std::move(graph)), feeds_(feeds), joints_(std::move(joints)) {}

PartialRun::Part PartialRun::cut(const Values& wanted, const SlotValue& held) const {
  const Model& source = graph_.model();
  Part part = {Graph(std::make_shared<Model>())};
  Model& model = part.graph.model();
  model.info = source.info;
  model.main.name = source.main.name;
  for (const auto& function : source.functions) copy_function(*function, model);

  std::unordered_set<const Node*> nodes;
  walk_back(wanted, [&](Value& value) {
    const std::string name = fmt::format("input:{}", model.main.inputs().size());
    if (const auto found = held.find(&value); found != held.end()) {
      Value* input = part.copies[&value] = model.main.add_input(name, Type::of(found->second));
      input->declared = declaration_of(input->type);
      input->type = input->declared->type;
      part.feeds[name] = found->second;
      return false;
    }
    if (value.kind() == Value::Kind::kInput) {
      part.copies[&value] = model.main.add_input(name, value.type, value.weight());
      part.copies[&value]->declared = value.declared;
      if (const auto feed = feeds_.find(value.name); feed != feeds_.end()) part.feeds[name] = feed->second;
    } else if (value.kind() == Value::Kind::kConstant) {
      part.copies[&value] = model.main.add_constant(value.name, value.weight());
    }
    nodes.insert(value.producer());
    return true;
  });
  for (const Node* node : source.main.nodes()) {
    if (nodes.contains(node)) copy_node(*node, model.main, part.copies);
  }
  return part;
}

std::vector<Datum> PartialRun::advance(const Values& wanted, const Values& later) {
  SlotValue known = held_;
  Values asked;
  for (Value* value : wanted) {
    if (value->weight()) known[value] = value->weight()->tensor();
    if (!known.contains(value)) asked.push_back(value);
  }
  Part part = cut(asked, held_);

  Values kept;
  Values roots = later;
  for (Value* output : graph_.model().main.outputs()) roots.push_back(output);
  const ValueSet is_asked(asked.begin(), asked.end());
  walk_back(std::move(roots), [&](Value& value) {
    const bool is_held = held_.contains(&value);
    if (!is_held && !(part.copies.contains(&value) && joints_.contains(&value))) return true;
    if (!is_held && !is_asked.contains(&value)) asked.push_back(&value);
    kept.push_back(&value);
    return false;
  });

  Block& main = part.graph.model().main;
  for (const Value* value : asked) {
    main.add_output(part.copies.at(value), {fmt::format("output:{}", main.outputs().size())});
  }
  if (!asked.empty()) {
    std::vector<Datum> results = side_.compile(part.graph)(part.feeds);
    for (size_t i = 0; i < asked.size(); ++i) known[asked[i]] = std::move(results.at(i));
  }
  held_before_ = std::exchange(held_, {});
  for (const Value* value : kept) {
    if (!known.at(value).is_none()) held_[value] = known.at(value);
  }
  std::vector<Datum> data(wanted.size());
  std::transform(wanted.begin(), wanted.end(), data.begin(), [&](Value* value) { return known.at(value); });
  return data;
}

}  // namespace tensorgraft
