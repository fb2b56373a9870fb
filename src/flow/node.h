#pragma once

#include <algorithm>

#include "flow/scheduler.h"

namespace tensorgraft::flow {

/// The scheduler's record of a stage, of the feed or of the outputs.
struct Scheduler::Node {
  struct Reader {
    Node* node;
    int input;
  };
  struct Running {
    int64_t ticket;
    int replica;
    int64_t request;  ///< With `origin` and `row`, the earliest that it may still emit for.
    Origin origin;
    int row = 0;
    std::vector<int64_t> steps;  ///< How many it has taken on each output, if the stage is traced.
    int emitting_to = -1;        ///< The output that it waits to emit to.

    int64_t most_steps() const { return steps.empty() ? 0 : std::ranges::max(steps); }
  };

  Node(int stage, const StageSpec& spec, Lineage ancestry)
      : number(stage),
        intake(spec.intake),
        lineage(std::move(ancestry)),
        inbox(spec, lineage),
        batcher(spec.name, spec.options.batch),
        readers(spec.options.outputs),
        stats{.name = spec.name, .capacity = spec.options.capacity, .replicas = spec.options.replicas} {}

  /// A reader of `output` that has no room.
  const Node* blocker(int output) const {
    for (const Reader& reader : readers[output]) {
      if (reader.node->inbox.full(reader.input)) return reader.node;
    }
    return nullptr;
  }

  std::vector<Running>::iterator find(int64_t ticket) {
    return std::ranges::find(running, ticket, &Running::ticket);
  }

  /// The last step of a traced stage from which nothing more will descend to `output`.
  int64_t last_step(int stage, int output) const {
    if (stage == number) return steps + (running.empty() ? 0 : running.front().steps[output]);
    const int64_t step = std::min(inbox.last_step(stage), batcher.last_step(stage));
    return running.empty() ? step : std::min(step, step_before(running.front().origin, stage));
  }

  /// The origin of the next item on `output`, which only the oldest call may emit.
  Origin next_origin(int output) const {
    Origin origin(lineage.origin_size);
    for (const int stage : lineage.bequeathed) {
      origin[stage] =
          1 + (stage == number ? last_step(stage, output) : step_before(running.front().origin, stage));
    }
    return origin;
  }

  bool is_for(const Row& row, int replica) const {
    const int64_t lane = row.lane == kAnyLane && intake.by_turns ? row.request - 1 : row.lane;
    return lane == kAnyLane || lane % stats.replicas == replica;
  }

  int number;
  Intake intake;
  Lineage lineage;
  Inbox inbox;
  Batcher batcher;
  std::vector<Node*> writers;                ///< By input.
  std::vector<std::vector<Reader>> readers;  ///< By output.
  std::vector<Running> running;  ///< Oldest first. Only the oldest may emit, which keeps the order.
  int64_t done = 0;              ///< The last request for which it will emit no more.
  int64_t steps = 0;             ///< Those of the calls that are complete.
  int64_t pulled = 0;            ///< The latest request that it has pulled.
  StageStats stats;
  Signal has_input;
  Signal may_emit;
};

}  // namespace tensorgraft::flow
