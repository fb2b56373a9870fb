#pragma once

#include <string>
#include <vector>

#include "ops/prepared.h"
#include "runtime/plan/plan.h"
#include "runtime/state/fed_states.h"

namespace tensorgraft {

/// A graph and its bodies, rewritten and lowered. Any number of threads may run it at once.
class TunedEngine {
 public:
  /// Rewrites `main` in place, without the passes to `skip`, opens its states, and refers to it from then on.
  /// Its functions must be inlined, its inputs' types set, unfed defaults frozen and the outputs chosen.
  TunedEngine(Block& main, Backends backends, const std::vector<std::string>& skip, FedStates& states,
              Threads threads);

  /// The recorder may be null.
  std::vector<SlotValue> run(std::vector<SlotValue> arguments, Recorder* recorder, bool results_stay);

  /// What the passes did, those of the back ends included.
  const OptimizeReport& report() const { return report_; }
  size_t packed_bytes() const;

 private:
  void rewrite(Block& main, const std::vector<std::string>& skip);
  void lower(Block& block, const Placement& placement);

  const Block* main_;
  Backends backends_;
  Threads threads_;
  const Routines* routines_ = nullptr;
  OptimizeReport report_;
  Plans plans_;
  Preparations preparations_;
  IdleArenas idle_arenas_;
};

}  // namespace tensorgraft
