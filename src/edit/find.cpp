#include <fnmatch.h>

#include "core/fail.h"
#include "core/nearest.h"
#include "edit/scopes.h"
#include "ir/model.h"
#include "tensorgraft/edit.h"

namespace tensorgraft {
namespace {

bool matches(const std::string& pattern, const std::string& text) {
  return pattern == text || fnmatch(pattern.c_str(), text.c_str(), 0) == 0;
}

std::string place_of(const Node& node) { return node.path(); }

std::string place_of(const Value& value) {
  if (value.producer() != nullptr) return value.producer()->path();
  return value.block().owner() != nullptr ? value.block().owner()->path() : "the main graph";
}

/// The main graph's part if it has one, and otherwise the only one.
template <class Part>
Part& only_one(std::vector<Part*> found, const char* kind, const std::string& name) {
  std::vector<Part*> of_main = found;
  std::erase_if(of_main, [](const Part* part) { return part->block().owner() != nullptr; });
  if (!of_main.empty()) found = of_main;
  if (found.size() == 1) return *found[0];
  std::vector<std::string> places;
  places.reserve(found.size());
  for (const Part* part : found) places.push_back(place_of(*part));
  fail("{} {}s are named '{}', at {}", found.size(), kind, name, listed(places));
}

}  // namespace

ValueRef find_value(const Graph& graph, const std::string& name) {
  const Block& main = graph.model().main;
  if (name.empty()) fail("a value cannot be found by an empty name");
  for (size_t i = 0; i < main.ports().size(); ++i) {
    if (main.ports()[i].name == name) return {graph, *main.outputs()[i]};
  }
  Values found;
  for_each_value(main, [&](Value& value) {
    if (value.name == name) found.push_back(&value);
  });
  if (!found.empty()) return {graph, only_one(found, "value", name)};

  std::vector<std::string> names;
  for (const Port& port : main.ports()) names.push_back(port.name);
  for_each_value(main, [&](const Value& value) { names.push_back(value.name); });
  fail("the graph has no value named '{}'{}", name, nearest_names(name, std::move(names)));
}

NodeRef find_node(const Graph& graph, const std::string& name) {
  const Block& main = graph.model().main;
  if (name.empty()) fail("a node cannot be found by an empty name");
  std::vector<Node*> found;
  main.for_each_node([&](Node& node) {
    const std::string label = node.label();
    if (name == label || (name.ends_with(label) && name == node.path())) found.push_back(&node);
  });
  if (!found.empty()) return {graph, only_one(found, "node", name)};

  std::vector<std::string> names;
  main.for_each_node([&](const Node& node) { names.push_back(node.label()); });
  fail("the graph has no node named '{}'{}", name, nearest_names(name, std::move(names)));
}

std::vector<ValueRef> find_values(const Graph& graph, const std::string& name) {
  std::vector<ValueRef> found;
  for_each_value(graph.model().main, [&](Value& value) {
    if (matches(name, value.name)) found.emplace_back(graph, value);
  });
  return found;
}

std::vector<NodeRef> find_nodes(const Graph& graph, const std::string& op_type, const std::string& name) {
  std::vector<NodeRef> found;
  graph.model().main.for_each_node([&](Node& node) {
    if (matches(op_type, node.op.type) && matches(name, node.name)) found.emplace_back(graph, node);
  });
  return found;
}

std::vector<std::vector<NodeRef>> find_chains(const Graph& graph, const std::vector<std::string>& op_types) {
  if (op_types.empty()) fail("a chain needs at least one operator type");
  std::vector<std::vector<NodeRef>> chains;
  for (const NodeRef& start : find_nodes(graph, op_types[0])) chains.push_back({start});
  for (size_t step = 1; step < op_types.size(); ++step) {
    std::vector<std::vector<NodeRef>> longer;
    for (const std::vector<NodeRef>& chain : chains) {
      NodeSet seen;
      for (const std::optional<ValueRef>& result : chain.back().outputs()) {
        if (!result) continue;
        for (const NodeRef& user : result->users()) {
          if (!matches(op_types[step], user.op_type()) || !seen.insert(&user.get()).second) continue;
          longer.emplace_back(chain).push_back(user);
        }
      }
    }
    chains = std::move(longer);
  }
  return chains;
}

}  // namespace tensorgraft
