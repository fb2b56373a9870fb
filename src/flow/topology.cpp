#include "flow/topology.h"

#include <algorithm>

#include "core/fail.h"

namespace tensorgraft::flow {
namespace {

/// Each replica is a thread, and more than this is surely a slip.
constexpr int kMostReplicas = 1024;

int count_outputs(const Topology& topology, int stage) {
  return stage == kFeed ? topology.inputs : topology.stages[stage].options.outputs;
}

bool exists(const Topology& topology, size_t before, Source source) {
  return source.stage >= kFeed && source.stage < static_cast<int>(before) && source.output >= 0 &&
         source.output < count_outputs(topology, source.stage);
}

bool is_read(const Topology& topology, Source source) {
  const auto holds = [&](const std::vector<Source>& sources) {
    return std::find(sources.begin(), sources.end(), source) != sources.end();
  };
  return holds(topology.outputs) || std::any_of(topology.stages.begin(), topology.stages.end(),
                                                [&](const StageSpec& stage) { return holds(stage.inputs); });
}

}  // namespace

StageSpec outputs_of(const Topology& topology) {
  return {"outputs",
          topology.outputs,
          {.outputs = 0, .capacity = topology.capacity, .join = Join::kPartial},
          topology.intake};
}

void check_stage(const Topology& topology, size_t before, const StageSpec& stage) {
  const StageOptions& options = stage.options;
  if (stage.inputs.empty()) fail("stage '{}' has no input, so it would never run", stage.name);
  if (options.outputs < 1) fail("stage '{}' needs an output but has {}", stage.name, options.outputs);
  if (options.replicas < 1 || options.replicas > kMostReplicas) {
    fail("stage '{}' must have 1 to {} replicas, not {}", stage.name, kMostReplicas, options.replicas);
  }
  if (options.capacity < 1)
    fail("stage '{}' needs a capacity of 1 or more, not {}", stage.name, options.capacity);
  for (const Source source : stage.inputs) {
    if (!exists(topology, before, source))
      fail("stage '{}' reads a port that no earlier stage has", stage.name);
  }
  for (size_t other = 0; other < before; ++other) {
    if (topology.stages[other].name == stage.name) fail("two stages are named '{}'", stage.name);
  }
}

void check(const Topology& topology) {
  if (topology.inputs < 1 || topology.outputs.empty()) {
    fail("a pipeline needs an input and an output, but has {} and {}", topology.inputs,
         topology.outputs.size());
  }
  if (topology.capacity < 1) fail("a pipeline needs a capacity of 1 or more, not {}", topology.capacity);
  const int stages = static_cast<int>(topology.stages.size());
  for (int stage = 0; stage < stages; ++stage) check_stage(topology, stage, topology.stages[stage]);
  for (const Source source : topology.outputs) {
    if (!exists(topology, stages, source)) fail("an output of the pipeline is a port that no stage has");
  }
  for (int stage = kFeed; stage < stages && !topology.may_ignore_outputs; ++stage) {
    for (int output = 0; output < count_outputs(topology, stage); ++output) {
      if (is_read(topology, {stage, output})) continue;
      if (stage == kFeed) fail("input {} of the pipeline is wired to nothing", output);
      fail("output {} of stage '{}' is wired to nothing", output, topology.stages[stage].name);
    }
  }
}

}  // namespace tensorgraft::flow
