#include <fnmatch.h>

#include "core/fail.h"
#include "core/nearest.h"
#include "edit/edit_cache.h"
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

bool is_plain(const std::string& pattern) {
  return !pattern.empty() && pattern.find_first_of("*?[\\") == std::string::npos;
}

template <class Part>
std::vector<Part*> joined(std::vector<Part*> first, const std::vector<Part*>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

template <class Part>
Part& only_one(const std::vector<Part*>& found, const char* kind, const std::string& name) {
  if (found.size() == 1) return *found[0];
  std::vector<std::string> places;
  places.reserve(found.size());
  for (const Part* part : found) places.push_back(place_of(*part));
  fail("{} {}s are named '{}', at {}", found.size(), kind, name, listed(places));
}

}  // namespace

ValueRef find_value(const Graph& graph, const std::string& name) {
  const ModelLock lock(graph.model());
  const Block& main = graph.model().main;
  if (name.empty()) fail("a value cannot be found by an empty name");
  NameIndex& index = names_of(graph.model());
  if (const std::vector<size_t> ports = index.outputs(main, name); !ports.empty()) {
    return {graph, *main.outputs()[ports[0]]};
  }
  Values found = index.values(&main, name);
  if (found.empty()) found = index.values(nullptr, name);
  if (!found.empty()) return {graph, only_one(found, "value", name)};

  std::vector<std::string> names;
  for (const Port& port : main.ports()) names.push_back(port.name);
  for_each_value(main, [&](const Value& value) { names.push_back(value.name); });
  fail("the graph has no value named '{}'{}", name, nearest_names(name, std::move(names)));
}

NodeRef find_node(const Graph& graph, const std::string& name) {
  const ModelLock lock(graph.model());
  const Block& main = graph.model().main;
  if (name.empty()) fail("a node cannot be found by an empty name");
  NameIndex& index = names_of(graph.model());
  std::vector<Node*> found = index.nodes(&main, name);
  if (found.empty()) found = joined(index.nodes(nullptr, name), index.nodes_at(name));
  if (!found.empty()) return {graph, only_one(found, "node", name)};

  std::vector<std::string> names;
  main.for_each_node([&](const Node& node) { names.push_back(node.label()); });
  fail("the graph has no node named '{}'{}", name, nearest_names(name, std::move(names)));
}

std::vector<ValueRef> find_values(const Graph& graph, const std::string& name) {
  const ModelLock lock(graph.model());
  std::vector<ValueRef> found;
  if (is_plain(name)) {
    NameIndex& index = names_of(graph.model());
    const Values named = joined(index.values(&graph.model().main, name), index.values(nullptr, name));
    if (named.size() == 1) found.emplace_back(graph, *named[0]);
    // The index does not know the order of several.
    if (named.size() <= 1) return found;
  }
  for_each_value(graph.model().main, [&](Value& value) {
    if (matches(name, value.name)) found.emplace_back(graph, value);
  });
  return found;
}

std::vector<NodeRef> find_nodes(const Graph& graph, const std::string& op_type, const std::string& name) {
  const ModelLock lock(graph.model());
  std::vector<NodeRef> found;
  const auto visit = [&](Node& node) {
    if (matches(op_type, node.op.type) && matches(name, node.name)) found.emplace_back(graph, node);
  };
  if (is_plain(name)) {
    NameIndex& index = names_of(graph.model());
    const std::vector<Node*> named =
        joined(index.nodes(&graph.model().main, name), index.nodes(nullptr, name));
    if (named.size() == 1) visit(*named[0]);
    if (named.size() <= 1) return found;
  }
  graph.model().main.for_each_node(visit);
  return found;
}

std::vector<std::vector<NodeRef>> find_chains(const Graph& graph, const std::vector<std::string>& op_types) {
  const ModelLock lock(graph.model());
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
