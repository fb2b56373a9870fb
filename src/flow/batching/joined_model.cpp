#include "flow/batching/joined_model.h"

#include <algorithm>
#include <unordered_map>

#include "core/threads/watch.h"
#include "flow/batching/phases.h"
#include "flow/batching/row_wise.h"
#include "ir/clone.h"
#include "ir/dead_code.h"
#include "ops/call.h"
#include "ops/known_opsets.h"
#include "rewrite/inline_functions.h"
#include "rewrite/passes.h"

namespace tensorgraft::flow {
namespace {

/// The most bytes of a batch's widest value. On a CPU, a few hundred rows already hide the reading of the
/// weights, and more would leave the caches and keep the first request waiting.
constexpr double kCpuBatchBytes = 2 << 20;
constexpr double kDeviceBatchBytes = 128 << 20;
/// A device gets and returns the values of each phase through the host.
constexpr size_t kMostDevicePhases = 5;

Dim bytes_of(const Value& value) {
  const Type& type = value.type;
  if (!type.is_tensor() || !type.shape || type.dtype == DType::kUndefined) return 0;
  return product(*type.shape) * static_cast<int64_t>(size_of(type.dtype));
}

/// One request could keep the rest of its batch waiting for any length of time.
bool has_loop(const Block& main) {
  bool found = false;
  main.for_each_node([&](const Node& node) { found |= !node.bodies().empty() && !node.is("If"); });
  return found;
}

double shared_weight_bytes(const std::vector<Phase>& phases) {
  double bytes = 0;
  for (const Phase& phase : phases) {
    for (const Node* node : phase.nodes) {
      if (!phase.is_shared || !is_product(*node)) continue;
      const Weight& weight = *node->input(1)->constant();
      bytes += static_cast<double>(weight.size() * size_of(weight.dtype()));
    }
  }
  return bytes;
}

std::vector<size_t> inputs_with_the_same_rows(const Phase& phase) {
  std::vector<Dims> axes;
  for (const auto* values : {&phase.inputs, &phase.outputs}) {
    for (const Value* value : *values) axes.push_back(row_axes(*value));
  }
  std::vector<size_t> like;
  for (const Dims& each : axes) like.push_back(std::ranges::find(axes, each) - axes.begin());
  return like;
}

}  // namespace

std::unique_ptr<JoinedModel> JoinedModel::make(const Model& model, const SessionOptions& options) {
  if (options.engine != Engine::kTuned) return nullptr;
  auto joined = std::make_unique<JoinedModel>();
  try {
    return joined->compile(*joined->prepare(model, options), options) ? std::move(joined) : nullptr;
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kInterrupted) throw;
    return nullptr;  // A Session of the whole model explains a fault better.
  }
}

std::unique_ptr<Model> JoinedModel::prepare(const Model& model, const SessionOptions& options) {
  refuse_newer_opsets(model);
  std::unique_ptr<Model> copy = clone(model);
  Block& main = copy->main;
  inline_functions(*copy);
  remove_dead_code(main);
  main.for_each_node([](const Node& node) { check_signature(tensorgraft::Call(node)); });
  const Values inputs = main.inputs();
  for (size_t feed = 0; feed < inputs.size(); ++feed) {
    Type& type = inputs[feed]->type;
    if (inputs[feed]->weight()) {
      defaults_.push_back(feed);
      main.freeze_input(inputs[feed]);
      continue;
    }
    if (type.is_sequence) type.shape.reset();
    for (int axis = 0; type.is_tensor() && axis < type.rank(); ++axis) {
      const Dim& size = (*type.shape)[axis];
      if (size.is_constant() || std::ranges::count(symbols_, size) > 0) continue;
      symbols_.push_back(size);
      axes_.push_back({feed, static_cast<size_t>(axis)});
    }
  }
  assumed_ = SizeAssumptions(symbols_);
  const SizeAssumptions::Scope scope(assumed_);
  Stages stages = engine_stages();
  keep_passes(stages, [&](const std::string& name) { return std::ranges::count(options.skip, name) == 0; });
  RewriteReport report;
  run_stages(main, stages, report);
  Watch::check();
  return copy;
}

bool JoinedModel::compile(const Model& model, const SessionOptions& options) {
  const Block& main = model.main;
  const bool is_on_cpu = options.device == "cpu";
  const auto is_constant = [](const Value* value) { return value->constant() != nullptr; };
  if (has_loop(main) || std::ranges::any_of(main.outputs(), is_constant)) return false;
  const std::vector<Phase> phases = cut_into_phases(main);
  if (phases.empty() || (!is_on_cpu && phases.size() > kMostDevicePhases)) return false;

  batch_bytes_ = is_on_cpu ? kCpuBatchBytes : kDeviceBatchBytes;
  const Ints least(symbols_.size(), 1);
  for (const Node* node : main.nodes()) {
    const Dim bytes = node->output() != nullptr ? bytes_of(*node->output()) : 0;
    if (std::ranges::count(value_bytes_, bytes) == 0) value_bytes_.push_back(bytes);
  }
  double passed_bytes = 0;
  for (const Phase& phase : phases) {
    for (const Value* output : phase.outputs)
      passed_bytes += output->is_output() ? 0 : evaluate(bytes_of(*output), least);
  }
  if (2 * widest_bytes(least) > batch_bytes_ || passed_bytes > shared_weight_bytes(phases)) return false;

  std::unordered_map<const Value*, size_t> numbers;
  const auto slot_of = [&](const Value* value) {
    const auto [found, is_new] = numbers.try_emplace(value, slots_.size());
    if (is_new) slots_.push_back({.leading = row_axes(*value).size()});
    slots_[found->second].last_use = phases_.size();
    return found->second;
  };
  for (const Value* input : main.inputs()) inputs_.emplace_back(input->name, slot_of(input));
  for (const Phase& phase : phases) {
    CompiledPhase compiled = {phase.is_shared, Session(Graph(model_of(phase, model.info)), options)};
    for (const Value* input : phase.inputs) compiled.inputs.push_back(slot_of(input));
    for (const Value* output : phase.outputs) compiled.outputs.push_back(slot_of(output));
    if (phase.is_shared) compiled.like = inputs_with_the_same_rows(phase);
    phases_.push_back(std::move(compiled));
  }
  for (size_t i = 0; i < main.outputs().size(); ++i)
    outputs_.emplace_back(main.ports()[i].name, slot_of(main.outputs()[i]));
  return true;
}

double JoinedModel::evaluate(const Dim& size, IntSpan sizes) const {
  try {
    const std::optional<Dim> value = size.substituted([&](const Dim& symbol) -> std::optional<Dim> {
      const auto found = std::ranges::find(symbols_, symbol);
      return found != symbols_.end() ? std::optional<Dim>(sizes[found - symbols_.begin()]) : std::nullopt;
    });
    return value && value->is_constant() ? static_cast<double>(value->value()) : 0;
  } catch (const Error&) {
    return 0;  // It divides by zero, which the run will report.
  }
}

double JoinedModel::widest_bytes(IntSpan sizes) const {
  double widest = 0;
  for (const Dim& bytes : value_bytes_) widest = std::max(widest, evaluate(bytes, sizes));
  return widest;
}

std::optional<double> JoinedModel::share_of(const std::vector<const Datum*>& feeds) const {
  if (std::ranges::any_of(defaults_, [&](size_t feed) { return feeds[feed] != nullptr; }))
    return std::nullopt;
  Ints sizes;
  for (const Axis& axis : axes_) sizes.push_back(feeds[axis.feed]->tensor().shape()[axis.index]);
  if (!assumed_.hold_for(sizes)) return std::nullopt;
  return widest_bytes(sizes) / batch_bytes_;
}

}  // namespace tensorgraft::flow
