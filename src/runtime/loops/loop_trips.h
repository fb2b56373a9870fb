#pragma once

#include <optional>
#include <vector>

#include "runtime/plan/plan.h"
#include "runtime/state/state.h"

namespace tensorgraft {

/// What a running Loop keeps from trip to trip. Values that are extended in place are not dense, so they stay
/// here; the Loop's kernel carries their initial values in their stead, and those are replaced at the end.
class LoopTrips {
 public:
  /// How a Loop ends, if its kernel asks for one trip only and leaves the others to be run from here.
  struct Ending {
    int64_t limit;
    bool obeys_condition;
  };

  LoopTrips(const Plan& body, std::optional<Ending> ending, const Threads& threads);

  const Plan& plan() const { return *plan_; }
  std::vector<SlotValue>& slots() { return slots_; }
  State& state(int carried) { return states_[carried]; }
  /// Whether a trip has ended, so that the invariants are in their slots.
  bool has_run() const { return has_run_; }

  /// Takes the arguments with which the kernel asks for a trip.
  void enter(std::vector<Datum> arguments);
  /// Puts the next trip's arguments in their slots.
  void load();
  /// Takes a trip's results out of their slots.
  void collect();

  /// Whether, as far as the plan shows, `repeat` may be able to run the trip that is loaded.
  bool may_repeat() const { return ending_ && has_run_ && plan_->trip_is_one_segment; }
  /// If the segment is the whole of a trip and leaves every size as it was, runs it over the same memory
  /// until the Loop ends or a cache is full. Those trips allocate nothing. Otherwise returns false.
  bool repeat(const Segment& segment, Arenas& arenas, Evaluator& evaluator, Recorder* recorder);

  /// Whether another trip is to run before the kernel gets its answer.
  bool goes_on() const;
  /// The body's results, for the kernel.
  std::vector<Datum> answer();
  /// Puts the values that were extended in place among the Loop's results.
  void replace_extended(std::vector<SlotValue>& results) const;

 private:
  bool is_extended(size_t state) const;
  SlotValue value_in(int slot) const;
  bool caches_have_room() const;
  int64_t capacity_for(int64_t length) const { return length * 3 / 2 + slack_; }
  /// Lengthens each cache by one trip's entries, and tells the body.
  void extend_caches();
  /// Sends each large argument that only a device reads there, so that no trip has to.
  void send_arguments();
  bool can_repeat(const Segment& segment) const;

  const Plan* plan_;
  std::optional<Ending> ending_;
  Threads threads_;
  std::vector<SlotValue> slots_;
  std::vector<State> states_;  ///< For each carried value that is extended in place.
  std::vector<Datum> arguments_;
  std::vector<SlotValue>
      sent_;  ///< For each argument, its copy on a device, if it is a capture that has one.
  std::vector<SlotValue> results_;  ///< The condition, the carried values, and the scan outputs.
  /// One for all the caches, as attention needs its keys and values to be equally long.
  int64_t slack_ = INT64_MAX;
  int64_t trip_ = 0;
  bool has_run_ = false;
};

}  // namespace tensorgraft
