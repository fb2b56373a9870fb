#pragma once

#include <vector>

#include "runtime/arena.h"
#include "runtime/plan.h"
#include "runtime/state/fed_states.h"

namespace tensorgraft {

/// A graph and its bodies, rewritten and lowered. Any number of threads may run it at once.
class TunedEngine {
 public:
  /// Rewrites `main` in place, opens its states, and refers to it from then on.
  TunedEngine(Block& main, Threads threads, bool allows_bfloat16, FedStates& states);

  /// The recorder may be null.
  std::vector<Datum> run(std::vector<Held> arguments, Recorder* recorder);

  const WeightStore& store() const { return store_; }

 private:
  void lower(Block& block);

  const Block* main_;
  Threads threads_;
  WeightStore store_;
  Plans plans_;
  IdleArenas idle_arenas_;
};

}  // namespace tensorgraft
