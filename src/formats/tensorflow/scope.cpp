#include "formats/tensorflow/scope.h"

#include <algorithm>

#include "core/fail.h"
#include "core/memory/limits.h"
#include "formats/tensorflow/tensor_reader.h"

namespace tensorgraft::tensorflow {
namespace {

const Translators& translators() {
  static const Translators all = [] {
    Translators made;
    for (const auto add : {add_arithmetic, add_arrays, add_boxes, add_calls, add_checks, add_error_function,
                           add_images, add_lists, add_reductions, add_scatters, add_slices, add_training})
      add(made);
    return made;
  }();
  return all;
}

NodesByName by_name(const std::vector<NodeDef>& listed) {
  NodesByName nodes;
  for (const NodeDef& node : listed) {
    if (!nodes.emplace(node.name, &node).second)
      fail(ErrorKind::kInvalidModel, "two nodes are named '{}'", node.name);
  }
  return nodes;
}

}  // namespace

void blame(const NodeDef& node) {
  try {
    throw;
  } catch (const Malformed&) {
    throw;
  } catch (const Undetermined&) {
    fail(ErrorKind::kUnsupported,
         "node '{}' ({}) needs a rank or size that is not known; give the shapes of the graph's inputs",
         node.name, node.op);
  } catch (const Error& error) {
    fail(error.kind() == ErrorKind::kInvalidArgument ? ErrorKind::kInvalidModel : error.kind(),
         "node '{}' ({}): {}", node.name, node.op, error.what());
  }
}

Scope::Scope(const std::vector<NodeDef>& nodes, Translated& translated)
    : nodes_(nodes), translated_(translated), by_name_(by_name(nodes)), flow_(nodes, by_name_, translated) {}

bool Scope::is_supported(const NodeDef& node) const {
  return node.op == "Const" || node.op == "NoOp" || node.op == "Placeholder" || is_switch(node) ||
         is_merge(node) || translators().contains(node.op) ||
         translated_.import.graph.functions.contains(node.op);
}

Checks Scope::checks_before(std::vector<std::string_view> roots) const {
  return find_checks(translated_.import.graph, nodes_, by_name_, std::move(roots),
                     [&](const TensorName& name) { return cuts_.contains(name); });
}

void Scope::plan(const Checks& checks, const std::vector<TensorName>& results) {
  // The checks come first, so that each fails before the nodes that it protects can.
  for (const Assertion& assertion : checks.assertions) {
    for (const Assertion::Term& term : assertion.failure) visit(term.tensor, assertion.node);
    assertions_.emplace(order_.size(), &assertion);
  }
  for (const NodeDef* node : checks.nodes) visit({node->name});
  for (const TensorName& result : results) visit(result);
  // Past a Switch, only translating shows which nodes can run.
  const auto switches = [](const NodeDef* node) { return is_switch(*node); };
  if (on_cycle_ != nullptr || std::none_of(order_.begin(), order_.end(), switches)) refuse_unsupported();
  if (on_cycle_ != nullptr) fail(ErrorKind::kInvalidModel, "node '{}' depends on itself", on_cycle_->name);
}

void Scope::feed(const TensorName& name, Value* value) {
  values_[name] = value;
  flow_.feed(name);
}

void Scope::translate(const Checks& checks) {
  for (size_t done = 0; done <= order_.size(); ++done) {
    for (auto [due, end] = assertions_.equal_range(done); due != end; ++due) translate(*due->second);
    if (done < order_.size()) translate(*order_[done]);
  }
  for (const NodeDef* node : checks.nodes) outcome_of({node->name});
}

Outcome Scope::outcome_of(const TensorName& name) const {
  const Outcome outcome = flow_.outcome_of(name);
  if (outcome.kind == Outcome::kUnsupported) refuse_unsupported();
  return outcome;
}

/// Adds what `root` needs to the order. The stack is explicit, as a graph may be a very long chain.
void Scope::visit(const TensorName& root, const NodeDef* reader) {
  std::vector<std::pair<const NodeDef*, size_t>> stack;
  const auto enter = [&](const TensorName& name) {
    if (cuts_.contains(name)) return;
    const auto found = by_name_.find(name.node);
    if (found == by_name_.end()) {
      if (stack.empty() && reader == nullptr)
        fail(ErrorKind::kInvalidModel, "its result '{}' is no node's", name.node);
      fail(ErrorKind::kInvalidModel, "node '{}' reads '{}', which the graph lacks",
           (stack.empty() ? reader : stack.back().first)->name, name.node);
    }
    read_.insert(name);
    const auto [state, is_new] = is_ordered_.emplace(found->second, false);
    if (is_new) stack.emplace_back(found->second, 0);
    if (!is_new && !state->second) on_cycle_ = found->second;
  };
  for (enter(root); !stack.empty();) {
    const NodeDef* node = stack.back().first;
    const size_t next = stack.back().second++;
    if (next < node->inputs.size()) {
      enter(node->inputs[next]);
      continue;
    }
    if (next - node->inputs.size() < node->control_inputs.size()) {
      const std::string_view awaited = node->control_inputs[next - node->inputs.size()];
      if (flow_.is_gate(awaited) && !is_merge(*node)) enter({awaited});
      continue;
    }
    is_ordered_[node] = true;
    order_.push_back(node);
    stack.pop_back();
  }
}

void Scope::refuse_unsupported() const {
  std::map<std::string_view, std::vector<std::string_view>> unsupported;
  for (const NodeDef* node : order_) {
    if (!is_supported(*node) && flow_.outcome_of({node->name}).kind != Outcome::kDead)
      unsupported[node->op].push_back(node->name);
  }
  if (unsupported.empty()) return;
  std::string list;
  bool has_variables = false;
  for (const auto& [op, names] : unsupported) {
    list += fmt::format("{}{} (at '{}'{})", list.empty() ? "" : ", ", op, names[0],
                        names.size() > 1 ? fmt::format(" and {} more", names.size() - 1) : "");
    has_variables |= op.starts_with("Var") || op == "ReadVariableOp" || op == "ResourceGather";
  }
  fail(ErrorKind::kUnsupported, "these TensorFlow operators are not supported: {}{}", list,
       has_variables ? "; the graph still has variables, so freeze it with convert_variables_to_constants_v2"
                     : "");
}

Value* Scope::value_of(const TensorName& name) const {
  const auto found = values_.find(name);
  if (found == values_.end()) {
    fail("'{}' is not a result that a {} gives here", name.text(), by_name_.at(name.node)->op);
  }
  return found->second;
}

/// The strings among the constants that a failed assertion would print.
std::string Scope::message_of(const Assertion& assertion) {
  constexpr size_t kLongest = 500;
  std::string message;
  for (const NodeDef& constant : assertion.printed) {
    const WeightPtr weight =
        read_tensor(constant.get_tensor("value"), translated_.import.file, translated_.import.inflation);
    if (weight->dtype() != DType::kString || weight->size() != 1) continue;
    const std::string text = weight->tensor().data<std::string>()[0];
    if (!text.empty() && message.size() + text.size() <= kLongest)
      message += (message.empty() ? "" : " ") + text;
  }
  return message.empty() ? "its condition is false" : message;
}

void Scope::translate(const Assertion& assertion) try {
  std::vector<TensorName> terms;
  for (const Assertion::Term& term : assertion.failure) terms.push_back(term.tensor);
  const Outcome outcome = flow_.outcome_after(terms);
  if (outcome.kind == Outcome::kUnsupported) refuse_unsupported();
  if (outcome.kind == Outcome::kLive)
    flow_.emit_in(outcome.branch, *assertion.node, [&] { emit(assertion); });
} catch (const Error&) {
  blame(*assertion.node);
}

void Scope::emit(const Assertion& assertion) {
  Translation t(*assertion.node, {}, translated_);
  Value* fails = nullptr;
  for (const Assertion::Term& term : assertion.failure) {
    Value* flag = value_of(term.tensor);
    if (flag->type.dtype != DType::kBool) fail("its condition must be a bool but is {}", flag->type.text());
    if (!term.value) flag = t("Not", {flag});
    fails = fails != nullptr ? t("And", {fails, flag}) : flag;
  }
  t.fail_if(fails, message_of(assertion));
}

void Scope::translate(const NodeDef& node) try {
  if (node.op == "Placeholder") return;
  const auto value = [&](const TensorName& name) { return value_of(name); };
  if (is_switch(node)) return name_results(node, flow_.pass_switch(node, value));
  if (is_merge(node)) return name_results(node, flow_.merge(node, value, read_.contains({node.name, 1})));
  const Outcome outcome = flow_.settle(node, is_supported(node));
  if (outcome.kind == Outcome::kLive && node.op != "NoOp")
    flow_.emit_in(outcome.branch, node, [&] { emit(node); });
} catch (const Error&) {
  blame(node);
}

void Scope::emit(const NodeDef& node) {
  Values results;
  if (node.op == "Const") {
    results = {translated_.block.add_constant(
        "", read_tensor(node.get_tensor("value"), translated_.import.file, translated_.import.inflation))};
  } else {
    Values inputs;
    for (const TensorName& input : node.inputs) inputs.push_back(value_of(input));
    Translation translation(node, inputs, translated_);
    translation.is_read = [&](size_t i) {
      return wholly_read_.contains(node.name) || read_.contains({node.name, i});
    };
    const auto translator = translators().find(node.op);
    results =
        translator != translators().end()
            ? translator->second(translation).values
            : translate_subgraph(function_named(translated_.import.graph, node.op), inputs, translated_);
    if (results.size() == 1 && results[0] != nullptr)
      translated_.origins.try_emplace(results[0], Origin{node.op, std::move(inputs)});
  }
  name_results(node, results);
}

void Scope::name_results(const NodeDef& node, const Values& results) {
  for (size_t i = 0; i < results.size(); ++i) {
    const TensorName name{node.name, i};
    if (results[i] == nullptr || !values_.emplace(name, results[i]).second) continue;
    // A subgraph may be translated several times, so its names would not be unique.
    if (translated_.import.depth == 0 && results[i]->name.empty()) results[i]->name = name.text();
  }
}

Values translate_subgraph(const Subgraph& subgraph, const Values& arguments, Translated& translated) {
  // Calls within calls multiply the work, even where they emit nothing.
  constexpr size_t kNodeBytes = 64;
  Import& import = translated.import;
  double work = kNodeBytes;
  for (const NodeDef& node : *subgraph.nodes)
    work += static_cast<double>(kNodeBytes + node.inputs.size() + node.control_inputs.size());
  import.inflation.take(work);
  if (arguments.size() != subgraph.arguments.size())
    fail("it has {} inputs for a function of {}", arguments.size(), subgraph.arguments.size());
  // An error ends the import, so the count need not be put back then.
  if (++import.depth > kDeepestBody)
    fail(ErrorKind::kUnsupported, "functions and loops nest over {} deep, which is the limit", kDeepestBody);
  Scope scope(*subgraph.nodes, translated);
  for (size_t i = 0; i < arguments.size(); ++i) {
    scope.cut({subgraph.arguments[i]});
    scope.feed({subgraph.arguments[i]}, arguments[i]);
  }
  std::vector<std::string_view> roots = subgraph.effects;
  for (const TensorName& result : subgraph.results) roots.push_back(result.node);
  const Checks checks = scope.checks_before(std::move(roots));
  scope.plan(checks, subgraph.results);
  scope.translate(checks);
  Values results;
  for (const TensorName& result : subgraph.results) {
    const Outcome outcome = scope.outcome_of(result);
    if (outcome.kind == Outcome::kDead || outcome.branch != nullptr)
      fail("its result '{}' lies in a branch that is not always taken", result.text());
    results.push_back(scope.value_of(result));
  }
  --import.depth;
  return results;
}

}  // namespace tensorgraft::tensorflow
