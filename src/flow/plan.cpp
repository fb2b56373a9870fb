#include "flow/plan.h"

#include <atomic>
#include <utility>

#include "core/fail.h"

namespace tensorgraft::flow {

Plan::Plan() : state_(std::make_unique<State>()) {
  static std::atomic<uint64_t> plans = 0;
  state_->id = ++plans;
}

Plan::Plan(Plan&&) noexcept = default;
Plan& Plan::operator=(Plan&&) noexcept = default;
Plan::~Plan() = default;

Port Plan::input() { return {state_->id, kFeed, state_->topology.inputs++}; }

void Plan::output(Port port) {
  if (port.plan_ != state_->id) fail("an output of the plan is a port of another plan");
  state_->topology.outputs.push_back({port.stage_, port.output_});
}

std::vector<Port> Plan::add(const std::string& name, StageFunction function, const std::vector<Port>& inputs,
                            const StageOptions& options) {
  if (!function) fail("stage '{}' has no function", name);
  StageSpec stage{name, {}, options};
  for (const Port port : inputs) {
    if (port.plan_ != state_->id) fail("stage '{}' reads a port of another plan", name);
    stage.inputs.push_back({port.stage_, port.output_});
  }
  Topology& topology = state_->topology;
  const int index = static_cast<int>(topology.stages.size());
  check_stage(topology, index, stage);
  topology.stages.push_back(std::move(stage));
  state_->functions.push_back(std::move(function));
  std::vector<Port> outputs;
  outputs.reserve(options.outputs);
  for (int output = 0; output < options.outputs; ++output) outputs.push_back({state_->id, index, output});
  return outputs;
}

std::vector<Port> Plan::add(const std::string& name, const Plan& nested, const std::vector<Port>& inputs) {
  if (&nested == this) fail("plan '{}' cannot be nested in itself", name);
  const Topology& inner = nested.state_->topology;
  check(inner);
  if (inputs.size() != inner.inputs) {
    fail("plan '{}' has {} inputs but was given {}", name, inner.inputs, inputs.size());
  }
  std::vector<std::vector<Port>> ports = {inputs};
  const auto ports_of = [&ports](const std::vector<Source>& sources) {
    std::vector<Port> found;
    found.reserve(sources.size());
    for (const Source source : sources) found.push_back(ports[source.stage - kFeed][source.output]);
    return found;
  };
  for (size_t index = 0; index < inner.stages.size(); ++index) {
    const StageSpec& stage = inner.stages[index];
    ports.push_back(
        add(name + "/" + stage.name, nested.state_->functions[index], ports_of(stage.inputs), stage.options));
  }
  return ports_of(inner.outputs);
}

}  // namespace tensorgraft::flow
