#include "runtime/program.h"

#include <algorithm>
#include <map>

#include "core/memory/memory.h"
#include "core/threads/watch.h"
#include "ir/clone.h"
#include "ir/dead_code.h"
#include "ir/text.h"
#include "ops/fused/group.h"
#include "ops/kernel.h"
#include "ops/registry.h"
#include "rewrite/inline_functions.h"
#include "runtime/tuned_engine.h"

namespace tensorgraft {
namespace {

void check_operators(const Block& main) {
  std::map<std::string, std::vector<std::string>> paths_of_missing;
  main.for_each_node([&](const Node& node) {
    // A back end trusts the groups that it finds to be its own.
    if (find_op(node) != nullptr && !is_group(node)) return;
    paths_of_missing[fmt::format("{} (version {})", qualified_name(node.op), node.op.version)].push_back(
        node.path());
  });
  if (!paths_of_missing.empty()) {
    constexpr size_t kMostPaths = 5;
    std::string list;
    for (const auto& [name, paths] : paths_of_missing) {
      list += fmt::format("{}{} at {}", list.empty() ? "" : "; ", name, paths[0]);
      for (size_t i = 1; i < std::min(paths.size(), kMostPaths); ++i) list += ", " + paths[i];
      if (paths.size() > kMostPaths) list += fmt::format(" and {} more", paths.size() - kMostPaths);
    }
    fail(ErrorKind::kUnsupported, "the model uses operators that are not supported: {}", list);
  }
  main.for_each_node([](const Node& node) {
    try {
      check_signature(Call(node));
    } catch (...) {
      rethrow_at(node);
    }
  });
}

Value* find_value(const Block& block, const std::string& name) {
  for (size_t i = 0; i < block.ports().size(); ++i) {
    if (block.ports()[i].name == name) return block.outputs()[i];
  }
  Values values = block.constants();
  values.insert(values.end(), block.inputs().begin(), block.inputs().end());
  for (const Node* node : block.nodes())
    values.insert(values.end(), node->outputs().begin(), node->outputs().end());
  for (Value* value : values) {
    if (value != nullptr && !name.empty() && value->name == name) return value;
  }
  block.for_each_node([&](const Node& node) {
    for (const Value* value : node.outputs()) {
      if (value != nullptr && !name.empty() && value->name == name) {
        fail("'{}' cannot be an output, as it is made inside a body, by {}", name, node.path());
      }
    }
  });
  fail("the model has no value named '{}'", name);
}

std::vector<Datum> dense_values(const std::vector<SlotValue>& values, const Threads& threads) {
  std::vector<Datum> data(values.size());
  for (size_t i = 0; i < data.size(); ++i) data[i] = values[i].dense(threads);
  return data;
}

struct ScratchTrimmer {
  ~ScratchTrimmer() { trim_thread_scratch(); }
};

}  // namespace

Program::Program(const Model& model, Variant variant, Backends backends, const std::vector<std::string>& skip,
                 Threads threads)
    : model_(clone(model)), variant_(std::move(variant)), threads_(threads) {
  inline_functions(*model_);
  choose_outputs();
  remove_dead_code(model_->main);
  choose_inputs();
  check_operators(model_->main);
  states_ = FedStates(model_->main, variant_.states);
  if (backends.empty()) return;
  if (variant_.sizes_are_usual) assumed_ = SizeAssumptions(find_dynamic_axes());
  const SizeAssumptions::Scope scope(assumed_);
  tuned_ = std::make_unique<TunedEngine>(model_->main, std::move(backends), skip, states_, threads);
  // A rule that was stopped counts as one that did not apply, and such a program must not be kept.
  Watch::check();
}

Program::~Program() = default;

size_t Program::packed_bytes() const { return tuned_ ? tuned_->packed_bytes() : 0; }

const OptimizeReport& Program::report() const {
  static const OptimizeReport* const nothing = new OptimizeReport;
  return tuned_ ? tuned_->report() : *nothing;
}

void Program::choose_outputs() {
  if (variant_.outputs.empty()) return;
  Block& main = model_->main;
  const size_t original = main.outputs().size();
  for (const std::string& name : variant_.outputs) main.add_output(find_value(main, name), {name});
  for (size_t i = original; i-- > 0;) main.remove_output(i);
}

void Program::choose_inputs() {
  Block& main = model_->main;
  const Values inputs = main.inputs();
  for (size_t i = 0; i < inputs.size(); ++i) {
    Value* input = inputs[i];
    if (input->weight() && !std::binary_search(variant_.overridden.begin(), variant_.overridden.end(), i)) {
      main.freeze_input(input);
    } else if (input->uses().empty() && !variant_.outputs.empty()) {
      main.erase(input);
    } else {
      feed_of_input_.push_back(i);
      std::optional<Dims>& shape = input->type.shape;
      if (input->type.is_sequence) shape.reset();
      if (!shape || variant_.names_agree) continue;
      for (Dim& size : *shape) size = size.is_constant() ? size : Dim::unknown();
    }
  }
}

Dims Program::find_dynamic_axes() {
  Dims symbols;
  for (size_t i = 0; i < feed_of_input_.size(); ++i) {
    const Type& type = model_->main.inputs()[i]->type;
    for (int axis = 0; type.is_tensor() && axis < type.rank(); ++axis) {
      const Dim& size = (*type.shape)[axis];
      if (size.is_constant() || std::find(symbols.begin(), symbols.end(), size) != symbols.end()) continue;
      symbols.push_back(size);
      dynamic_axes_.push_back({feed_of_input_[i], static_cast<size_t>(axis)});
    }
  }
  return symbols;
}

bool Program::suits(const std::vector<const Datum*>& feeds) const {
  if (assumed_.empty()) return true;
  Ints sizes;
  sizes.reserve(dynamic_axes_.size());
  for (const Axis& axis : dynamic_axes_) {
    if (feeds[axis.feed] == nullptr) return true;  // The run says which input is missing.
    sizes.push_back(feeds[axis.feed]->tensor().shape()[axis.index]);
  }
  if (suitable_.find([&](const Ints& known) { return known == sizes; })) return true;
  if (!assumed_.hold_for(sizes)) return false;
  suitable_.add(std::make_shared<const Ints>(std::move(sizes)));
  return true;
}

std::vector<SlotValue> Program::arguments_from(const std::vector<const Datum*>& feeds) const {
  std::vector<SlotValue> arguments(feed_of_input_.size());
  for (size_t i = 0; i < arguments.size(); ++i) {
    const Value& input = *model_->main.inputs()[i];
    if (const Datum* feed = feeds[feed_of_input_[i]]) {
      arguments[i].datum = *feed;
    } else if (!input.type.is_optional) {
      fail("input '{}' is missing; it must be {}", input.name, input.type.text());
    }
  }
  return arguments;
}

std::vector<Datum> Program::run(std::vector<SlotValue> arguments, Recorder* recorder) const {
  return dense_values(run_held(std::move(arguments), /*results_stay=*/false, recorder), threads_);
}

std::vector<SlotValue> Program::run_held(std::vector<SlotValue> arguments, bool results_stay,
                                         Recorder* recorder) const {
  const ScratchTrimmer trimmer;
  if (tuned_) return tuned_->run(std::move(arguments), recorder, results_stay);
  std::vector<SlotValue> results;
  for (Datum& result : Evaluator(threads_).run_block(model_->main, dense_values(arguments, threads_)))
    results.push_back({std::move(result)});
  return results;
}

}  // namespace tensorgraft
