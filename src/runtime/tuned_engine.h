#pragma once

#include <vector>

#include "runtime/arena.h"
#include "runtime/plan.h"

namespace tensorgraft {

/// A graph and its bodies, rewritten and lowered. Any number of threads may run it at once.
class TunedEngine {
 public:
  /// Rewrites `main` in place, and refers to it from then on.
  TunedEngine(Block& main, Threads threads, bool allows_bfloat16);

  /// The recorder may be null.
  std::vector<Datum> run(std::vector<Datum> arguments, Recorder* recorder);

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
