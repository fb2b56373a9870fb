#include <algorithm>
#include <map>
#include <set>

#include "core/fail.h"
#include "core/nearest.h"
#include "edit/merge_functions.h"
#include "edit/retype.h"
#include "edit/rewire.h"
#include "edit/scopes.h"
#include "edit/types.h"
#include "ir/clone.h"
#include "ir/names.h"
#include "tensorgraft/edit.h"

namespace tensorgraft {
namespace {

/// The newer version of each operator set. Nodes keep their own, and saving checks that they agree.
void merge_info(const ModelInfo& from, ModelInfo& to) {
  to.ir_version = std::max(to.ir_version, from.ir_version);
  for (const Opset& opset : from.opsets) {
    const auto found = std::find_if(to.opsets.begin(), to.opsets.end(),
                                    [&](const Opset& own) { return own.domain == opset.domain; });
    if (found == to.opsets.end()) {
      to.opsets.push_back(opset);
    } else {
      found->version = std::max(found->version, opset.version);
    }
  }
}

Value* named(const std::string& name, const std::map<std::string, Value*>& values, const char* lack) {
  if (const auto found = values.find(name); found != values.end()) return found->second;
  std::vector<std::string> names;
  for (const auto& entry : values) names.push_back(entry.first);
  fail("{} named '{}'{}", lack, name, nearest_names(name, names));
}

/// For inputs of `second`, by name, the values of `first` that take their place.
std::map<std::string, Value*> sources_for(
    const Block& first, const Block& second,
    const std::vector<std::pair<std::string, std::string>>& connections) {
  std::map<std::string, Value*> outputs;
  std::map<std::string, Value*> inputs;
  for (size_t i = 0; i < first.ports().size(); ++i)
    outputs.emplace(first.ports()[i].name, first.outputs()[i]);
  for (Value* input : second.inputs()) inputs.emplace(input->name, input);
  std::map<std::string, Value*> sources;
  for (const auto& [output, input] : connections) {
    Value* source = named(output, outputs, "the first graph has no output");
    named(input, inputs, "the second graph has no input");
    if (!sources.emplace(input, source).second) fail("input '{}' is connected twice", input);
  }
  // An input with a default is a weight, which two graphs do not share by naming it alike.
  for (Value* input : first.inputs()) {
    if (!input->weight()) sources.emplace(input->name, input);
  }
  return sources;
}

void check_interface(const Block& main) {
  std::map<std::string, const Value*> owners;
  const auto claim = [&](const std::string& name, const Value* value) {
    if (name.empty() || owners.emplace(name, value).first->second == value) return;
    fail("the merged graph would have two inputs or outputs named '{}'; rename one first", name);
  };
  for (const Value* input : main.inputs()) claim(input->name, input);
  for (size_t i = 0; i < main.ports().size(); ++i) claim(main.ports()[i].name, main.outputs()[i]);
}

/// Gives values and nodes that share a name the ones that saving would, so that each can be found.
void separate_names(Block& main) {
  const UniqueNames names(main);
  for_each_value(main, [&](Value& value) {
    if (&value.block() == &main && !value.name.empty()) value.name = names.of(&value);
  });
  NamePool pool;
  for (Node* node : main.nodes()) {
    if (!node->name.empty()) pool.request(node->name, std::string(node->name), "");
  }
  pool.settle();
}

}  // namespace

Graph merge(const Graph& first, const Graph& second,
            const std::vector<std::pair<std::string, std::string>>& connections) {
  Graph merged = copy(first);
  const Graph added = copy(second);
  ensure_types(merged.model());
  ensure_types(added.model());
  Model& model = merged.model();
  Block& main = model.main;
  const Block& tail = added.model().main;
  const std::map<std::string, Value*> sources = sources_for(main, tail, connections);
  const std::vector<Opset> opsets = model.info.opsets;
  merge_info(added.model().info, model.info);
  merge_functions(added.model(), model, opsets);
  model.edit_cache.reset();
  std::set<std::string> connected;
  for (const auto& [output, input] : connections) connected.insert(output);
  for (size_t i = main.ports().size(); i-- > 0;) {
    if (connected.contains(main.ports()[i].name)) main.remove_output(i);
  }

  ValueMap map;
  for (const Value* input : tail.inputs()) {
    map[input] = main.add_input(input->name, input->type, input->weight());
    map[input]->declared = input->declared;
  }
  copy_nodes(tail, main, map);
  for (size_t i = 0; i < tail.ports().size(); ++i)
    main.add_output(map.at(tail.outputs()[i]), tail.ports()[i]);
  for (const Value* input : tail.inputs()) {
    const auto found = sources.find(input->name);
    if (found == sources.end()) continue;
    Value& source = *found->second;
    if (const Type type = known_type(source); contradict(type, input->type)) {
      fail("{} is {} and cannot feed input '{}', which is {}", quoted(source), type.text(), input->name,
           input->type.text());
    }
    redirect(model, reads_of(*map[input]), source);
    main.erase(map[input]);
  }
  // What the second graph declares still holds where inference cannot see through the first.
  for (size_t i = 0; i < tail.ports().size(); ++i) {
    std::optional<Declaration>& declared = main.port(main.ports().size() - tail.ports().size() + i).declared;
    if (declared && !declared->type.shape) declared = tail.ports()[i].declared;
  }
  check_interface(main);
  separate_names(main);
  model.edit_cache.reset();
  return merged;
}

}  // namespace tensorgraft
