#pragma once

#include "ops/prepared.h"
#include "runtime/loops/loop_trips.h"
#include "runtime/plan/arena.h"

namespace tensorgraft {

/// One run of the tuned engine: it finds or binds each segment, runs it, and evaluates what lies between.
class TunedRun final : public PreparingEvaluator {
 public:
  TunedRun(const Plans& plans, Preparations& preparations, Arenas& arenas, Threads threads,
           const Routines* routines, Recorder* recorder)
      : PreparingEvaluator(threads, preparations),
        plans_(&plans),
        arenas_(&arenas),
        routines_(routines),
        recorder_(recorder) {}

  const Routines& routines() const override {
    return routines_ != nullptr ? *routines_ : Evaluator::routines();
  }
  std::vector<Datum> run_block(const Block& block, std::vector<Datum> arguments) override;
  /// `slots` starts with the arguments. The results lie as they were made.
  std::vector<SlotValue> run_plan(const Plan& plan, std::vector<SlotValue> slots, bool results_stay);

 private:
  void execute(const Plan& plan, int first, std::vector<SlotValue>& slots, bool results_stay = false);
  std::vector<Datum> run_trips(LoopTrips& trips, std::vector<Datum> arguments);
  void run_dynamic(const Plan& plan, int position, std::vector<SlotValue>& slots);
  std::vector<SlotValue> evaluate_held(const Plan& plan, const Instruction& instruction,
                                       const std::vector<SlotValue>& slots);
  std::vector<Datum> read(const Plan& plan, const std::vector<int>& wanted,
                          const std::vector<SlotValue>& slots);
  Recorder::Clock::time_point now() const;

  const Plans* plans_;
  Arenas* arenas_;
  const Routines* routines_;
  Recorder* recorder_;
  LoopTrips* trips_ = nullptr;  ///< Of the innermost Loop that is running.
};

}  // namespace tensorgraft
