#include "formats/tensorflow/control_flow.h"

#include <algorithm>

#include "core/fail.h"
#include "formats/tensorflow/layout.h"

namespace tensorgraft::tensorflow {

bool is_switch(const NodeDef& node) { return node.op == "Switch" || node.op == "RefSwitch"; }
bool is_merge(const NodeDef& node) { return node.op == "Merge" || node.op == "RefMerge"; }

ControlFlow::ControlFlow(const std::vector<NodeDef>& listed, const NodesByName& nodes, Translated& translated)
    : nodes_(nodes), translated_(translated), branches_(translated) {
  std::vector<std::string_view> pending;
  std::unordered_multimap<std::string_view, std::string_view> waiting;
  for (const NodeDef& node : listed) {
    if (node.op == "NoOp") {
      for (const std::string_view name : node.control_inputs) waiting.emplace(name, node.name);
    } else if (node.op == "Identity" && node.inputs.size() == 1) {
      const auto source = nodes.find(node.inputs[0].node);
      if (source != nodes.end() && is_switch(*source->second)) pending.push_back(node.name);
    }
  }
  while (!pending.empty()) {
    const std::string_view name = pending.back();
    pending.pop_back();
    if (!gates_.insert(name).second) continue;
    for (auto [at, end] = waiting.equal_range(name); at != end; ++at) pending.push_back(at->second);
  }
}

bool ControlFlow::is_pivot(const NodeDef& node) const {
  // Every `tf.cond` of TensorFlow 1 makes this copy, even if neither side has an input to switch.
  if (node.op == "Identity" && node.name.ends_with("/pred_id")) return true;
  const auto tells_side = [&](const TensorName& name) {
    if (!is_gate(name.node) || nodes_.at(name.node)->op != "Identity") return false;
    const NodeDef& source = *nodes_.at(nodes_.at(name.node)->inputs[0].node);
    return source.inputs.size() == 2 && source.inputs[0] == source.inputs[1];
  };
  return tells_side({node.name}) ||
         (is_merge(node) && std::all_of(node.inputs.begin(), node.inputs.end(), tells_side));
}

Outcome ControlFlow::outcome_of(const TensorName& name) const {
  if (outcomes_.empty() || fed_.contains(name)) return {};
  const auto found = outcomes_.find(is_switch(*nodes_.at(name.node)) ? name : TensorName{name.node});
  return found != outcomes_.end() ? found->second : Outcome();
}

Outcome ControlFlow::outcome_after(const std::vector<TensorName>& names) const {
  Outcome outcome;
  for (const TensorName& name : names) outcome.kind = std::max(outcome.kind, outcome_of(name).kind);
  if (outcome.kind == Outcome::kDead) return outcome;
  for (const TensorName& name : names) outcome.branch = innermost(outcome.branch, outcome_of(name).branch);
  return outcome;
}

Outcome ControlFlow::outcome_before(const NodeDef& node) const {
  std::vector<TensorName> needed = node.inputs;
  for (const std::string_view name : node.control_inputs) {
    if (is_gate(name)) needed.push_back({name});
  }
  return outcome_after(needed);
}

Outcome ControlFlow::settle(const NodeDef& node, bool is_supported) {
  Outcome outcome = outcome_before(node);
  if (outcome.kind == Outcome::kLive && !is_supported) outcome.kind = Outcome::kUnsupported;
  if (outcome.kind != Outcome::kLive || outcome.branch != nullptr) outcomes_[{node.name}] = outcome;
  return outcome;
}

// Its first result is for false, and its second for true.
Values ControlFlow::pass_switch(const NodeDef& node, ValueOf value_of) {
  if (node.inputs.size() != 2) fail("it must have 2 inputs but has {}", node.inputs.size());
  const Outcome outcome = outcome_before(node);
  const bool has_condition =
      outcome.kind != Outcome::kDead && outcome_of(node.inputs[1]).kind == Outcome::kLive;
  Value* condition = has_condition ? value_of(node.inputs[1]) : nullptr;
  const std::optional<bool> known = has_condition ? known_condition(condition, outcome.branch) : std::nullopt;
  Values results;
  for (const bool is_then : {false, true}) {
    Outcome& side = outcomes_[{node.name, results.size()}] = outcome;
    if (known == !is_then) side = {Outcome::kDead};
    if (has_condition && !known) side.branch = branches_.side(outcome.branch, condition, is_then);
    results.push_back(side.kind == Outcome::kLive ? value_of(node.inputs[0]) : nullptr);
  }
  return results;
}

// Its results are the one input that arrives, and that input's position.
Values ControlFlow::merge(const NodeDef& node, ValueOf value_of, bool tells_position) {
  std::vector<size_t> arriving;
  Outcome& outcome = outcomes_[{node.name}];
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const Outcome::Kind kind = outcome_of(node.inputs[i]).kind;
    if (kind == Outcome::kUnsupported) outcome.kind = kind;
    if (kind != Outcome::kDead) arriving.push_back(i);
  }
  if (arriving.empty()) outcome.kind = Outcome::kDead;
  if (outcome.kind != Outcome::kLive) return {};

  Translation t(node, {}, translated_);
  const auto results_for = [&](size_t i) {
    Values given = {value_of(node.inputs[i])};
    if (tells_position) given.push_back(t.scalar(static_cast<double>(i), DType::kInt32));
    return given;
  };
  Values results = results_for(arriving[0]);
  const Branch* branch = outcome.branch = outcome_of(node.inputs[arriving[0]]).branch;
  if (arriving.size() == 1) return results;
  if (arriving.size() > 2 || branch == nullptr ||
      outcome_of(node.inputs[arriving[1]]).branch !=
          branches_.side(branch->outer, branch->condition, !branch->is_then))
    fail(ErrorKind::kUnsupported, "its inputs are not the two sides of one condition");
  const Values others = results_for(arriving[1]);
  for (size_t i = 0; i < results.size(); ++i) results[i] = join(node, *branch, results[i], others[i]);
  outcome.branch = branch->outer;
  return results;
}

/// Two images stay channels-first through the If, so that the layers around it meet once it is folded.
Value* ControlFlow::join(const NodeDef& node, const Branch& branch, Value* inside, Value* otherwise) {
  if (producer_of(inside, "Transpose") == nullptr || producer_of(otherwise, "Transpose") == nullptr)
    return branches_.merge(branch, inside, otherwise, node.name);
  Translation t(node, {}, translated_);
  const Untransposed moved(t, {inside, otherwise});
  Value* result = branches_.merge(branch, moved.operands()[0], moved.operands()[1], node.name);
  const Node* last = translated_.block.last_node();
  result = moved.restore(result);
  branches_.mark_since(last, branch.outer);
  return result;
}

void ControlFlow::emit_in(const Branch* branch, const NodeDef& node, FunctionRef<void()> emit) {
  const Node* last = translated_.block.last_node();
  Value* const earlier = translated_.passed;
  emit();
  branches_.mark_since(last, branch);
  if (branch == nullptr || translated_.passed == earlier) return;
  Value* otherwise = earlier != nullptr ? earlier : Translation(node, {}, translated_).integer(0);
  for (; branch != nullptr; branch = branch->outer)
    translated_.passed = branches_.merge(*branch, translated_.passed, otherwise, node.name);
}

}  // namespace tensorgraft::tensorflow
