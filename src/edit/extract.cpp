#include <algorithm>
#include <unordered_set>

#include "core/fail.h"
#include "edit/name_index.h"
#include "edit/prune.h"
#include "edit/retype.h"
#include "edit/rewire.h"
#include "edit/scopes.h"
#include "edit/types.h"
#include "ir/clone.h"
#include "tensorgraft/edit.h"

namespace tensorgraft {
namespace {

using ValueSet = std::unordered_set<const Value*>;

/// The blocks from the main graph down to the innermost one that holds any of the outputs.
std::vector<const Block*> blocks_around(const Block& main, const Values& outputs) {
  const Block* innermost = &main;
  for (const Value* output : outputs) {
    if (encloses(*innermost, output->block())) {
      innermost = &output->block();
    } else if (!encloses(output->block(), *innermost)) {
      fail("cannot extract {} together with a value of another body", quoted(*output));
    }
  }
  std::vector<const Block*> blocks = {innermost};
  while (blocks[0] != &main) blocks.insert(blocks.begin(), &blocks[0]->owner()->block());
  return blocks;
}

/// The values from which the outputs are computed, as far back as `cut`.
ValueSet values_behind(const Values& outputs, const ValueSet& cut) {
  ValueSet needed;
  Values pending = outputs;
  while (!pending.empty()) {
    Value* value = pending.back();
    pending.pop_back();
    if (value == nullptr || cut.contains(value) || !needed.insert(value).second) continue;
    pending.push_back(value->outer());
    if (value->producer() == nullptr) continue;
    for (Value* operand : value->producer()->operands()) pending.push_back(operand);
  }
  return needed;
}

/// Flattens the needed parts of nested blocks into one.
class Extractor {
 public:
  Extractor(Block& to, ValueSet needed) : to_(to), names_(to), needed_(std::move(needed)) {}

  void add_input(const Value& value, const WeightPtr& fallback) {
    const bool is_declared = value.kind() == Value::Kind::kInput && value.block().owner() == nullptr;
    const std::optional<Declaration> declared =
        is_declared ? value.declared : declaration_of(known_type(value));
    if (!is_declared && declared->type.dtype == DType::kUndefined) {
      fail("{} cannot become an input, as its element type is unknown; declare it first", quoted(value));
    }
    Value* input = to_.add_input(names_.free_name(to_, value.name.empty() ? "input" : value.name),
                                 declared ? declared->type : Type(), fallback);
    input->declared = declared;
    map_[&value] = names_.note(input);
  }

  void add_needed(const Block& from) {
    for (const Value* input : from.inputs()) {
      if (needed_.contains(input)) add_input(*input, input->weight());
    }
    for (const Value* capture : from.captures()) {
      if (needed_.contains(capture)) map_[capture] = map_.at(capture->outer());
    }
    for (const Value* constant : from.constants()) {
      if (needed_.contains(constant))
        map_[constant] = names_.note(to_.add_constant(constant->name, constant->weight()));
    }
    for (const Node* node : from.nodes()) {
      const auto is_needed = [&](const Value* result) { return needed_.contains(result); };
      if (std::any_of(node->outputs().begin(), node->outputs().end(), is_needed)) add_node(*node);
    }
  }

  void add_output(const Value& value, Port port) {
    Value* copy = map_.at(&value);
    if (port.name.empty() || !names_.outputs(to_, port.name).empty() || is_other_input(port.name, copy)) {
      port.name = names_.free_name(to_, port.name.empty() ? "output" : port.name);
    }
    to_.add_output(copy, std::move(port));
    names_.note_output(to_, to_.ports().size() - 1);
  }

 private:
  /// Another result of the node may have become an input, which its readers must go on seeing.
  void add_node(const Node& node) {
    ValueMap cut;
    for (const Value* result : node.outputs()) {
      if (map_.contains(result)) cut[result] = map_[result];
    }
    names_.note(*copy_node(node, to_, map_));
    for (const auto& [result, input] : cut) std::exchange(map_[result], input)->name.clear();
  }

  bool is_other_input(const std::string& name, const Value* value) {
    const Values named = names_.values(&to_, name);
    return std::any_of(named.begin(), named.end(), [&](const Value* other) {
      return other != value && other->kind() == Value::Kind::kInput;
    });
  }

  Block& to_;
  NameIndex names_;
  ValueSet needed_;
  ValueMap map_;
};

Port port_for(const Value& value) {
  for (const Use& use : value.uses()) {
    if (use.node->is_return() && value.block().owner() == nullptr) return value.block().ports()[use.index];
  }
  return {value.name, declaration_of(known_type(value))};
}

Values distinct_values(const Graph& graph, const std::vector<ValueRef>& handles) {
  Values values;
  ValueSet seen;
  for (const ValueRef& handle : handles) {
    values.push_back(&value_in(graph, handle));
    if (!seen.insert(values.back()).second) fail("{} is listed twice", quoted(*values.back()));
  }
  return values;
}

}  // namespace

Graph copy(const Graph& graph) {
  const ModelLock lock(graph.model(), ModelLock::kRead);
  Graph copied(clone(graph.model()));
  copied.model().is_inferred = graph.model().is_inferred;
  return copied;
}

Graph extract(const Graph& graph, const std::vector<ValueRef>& inputs, const std::vector<ValueRef>& outputs) {
  const ModelLock lock(graph.model());
  Model& source = graph.model();
  const Values cut = distinct_values(graph, inputs);
  const Values wanted = outputs.empty() ? source.main.outputs() : distinct_values(graph, outputs);
  const std::vector<const Block*> blocks = blocks_around(source.main, wanted);
  for (const Value* input : cut) {
    if (encloses(input->block(), *blocks.back())) continue;
    fail("{} is inside a body of {}, so the outputs must be in that body too", quoted(*input),
         input->block().owner()->path());
  }
  ensure_types(source);

  auto model = std::make_shared<Model>();
  model->info = source.info;
  model->main.name = source.main.name;
  for (const auto& function : source.functions) copy_function(*function, *model);
  Extractor extractor(model->main, values_behind(wanted, {cut.begin(), cut.end()}));
  for (const Value* input : cut) extractor.add_input(*input, nullptr);
  for (const Block* block : blocks) extractor.add_needed(*block);
  for (size_t i = 0; i < wanted.size(); ++i) {
    extractor.add_output(*wanted[i], outputs.empty() ? source.main.ports()[i] : port_for(*wanted[i]));
  }

  prune(model->main);
  // Pruning a Loop's states may have freed inputs that nobody asked for.
  for (size_t i = model->main.inputs().size(); i-- > cut.size();) {
    if (Value* input = model->main.inputs()[i]; input->uses().empty()) model->main.erase(input);
  }
  ensure_types(*model);
  return Graph(std::move(model));
}

}  // namespace tensorgraft
