#include "runtime/tuned_run.h"

#include <algorithm>
#include <utility>

#include "core/threads/watch.h"
#include "runtime/loops/loop_body.h"
#include "runtime/state/append.h"

namespace tensorgraft {
namespace {

SlotValue value_in(const Plan& plan, const std::vector<SlotValue>& slots, int slot) {
  const Tensor& constant = plan.slots[slot].constant;
  return constant.defined() ? SlotValue{constant} : slots[slot];
}

/// A Loop without scan outputs needs its kernel only for the first trip, which checks the operands. So this
/// lowers the trip count among them, and returns the real one.
std::optional<LoopTrips::Ending> take_over_trips(const Node& loop, std::vector<Datum>& operands) {
  if (loop.inputs().size() != loop.outputs().size() + LoopBody::kControls) return std::nullopt;
  if (loop.input(0) == nullptr) return LoopTrips::Ending{INT64_MAX, true};
  Datum& count = operands[0];
  if (!count.is_tensor() || count.dtype() != DType::kInt64 || count.tensor().size() != 1) return std::nullopt;
  const int64_t limit = count.tensor().data<int64_t>()[0];
  count = Tensor::of<int64_t>(count.tensor().shape(), {std::min<int64_t>(limit, 1)});
  return LoopTrips::Ending{limit, loop.input(1) != nullptr};
}

}  // namespace

Recorder::Clock::time_point TunedRun::now() const {
  return recorder_ != nullptr ? Recorder::Clock::now() : Recorder::Clock::time_point();
}

std::vector<Datum> TunedRun::run_block(const Block& block, std::vector<Datum> arguments) {
  const auto found = plans_->find(&block);
  if (found == plans_->end()) return Evaluator::run_block(block, std::move(arguments));
  const Plan& plan = found->second;
  if (trips_ != nullptr && &trips_->plan() == &plan) return run_trips(*trips_, std::move(arguments));
  std::vector<SlotValue> slots(plan.slots.size());
  for (size_t i = 0; i < arguments.size(); ++i) slots[i].datum = std::move(arguments[i]);
  execute(plan, 0, slots);
  return read(plan, plan.outputs, slots);
}

std::vector<SlotValue> TunedRun::run_plan(const Plan& plan, std::vector<SlotValue> slots, bool results_stay) {
  slots.resize(plan.slots.size());
  execute(plan, 0, slots, results_stay);
  std::vector<SlotValue> results;
  results.reserve(plan.outputs.size());
  for (const int slot : plan.outputs) results.push_back(value_in(plan, slots, slot));
  return results;
}

std::vector<Datum> TunedRun::run_trips(LoopTrips& trips, std::vector<Datum> arguments) {
  const Plan& plan = trips.plan();
  trips.enter(std::move(arguments));
  do {
    Watch::check();
    trips.load();
    if (trips.may_repeat()) {
      const auto segment = plan.segments[plan.invariants].find(
          [&](const Segment& candidate) { return candidate.fits(trips.slots()); });
      if (segment && trips.repeat(*segment, *arenas_, *this, recorder_)) continue;
    }
    execute(plan, trips.has_run() ? plan.invariants : 0, trips.slots());
    trips.collect();
  } while (trips.goes_on());
  return trips.answer();
}

void TunedRun::execute(const Plan& plan, int first, std::vector<SlotValue>& slots, bool results_stay) {
  for (int position = first; position < static_cast<int>(plan.instructions.size());) {
    if (!plan.instructions[position].is_dynamic) {
      auto& bound = plan.segments[position];
      auto segment = bound.find([&](const Segment& candidate) {
        return candidate.results_stay == results_stay && candidate.fits(slots);
      });
      if (!segment) {
        // Binding holds each new buffer against the limit, and those will take the place of the old.
        arenas_->uncharge();
        const auto start = now();
        segment = bound.add(
            std::make_shared<const Segment>(bind_segment(plan, position, slots, threads(), results_stay)));
        if (recorder_ != nullptr) recorder_->add({nullptr}, start);
      }
      segment->run(slots, *arenas_, *this, recorder_);
      position = segment->end;
      if (!segment->ends_at_dynamic) continue;
    }
    run_dynamic(plan, position++, slots);
  }
}

void TunedRun::run_dynamic(const Plan& plan, int position, std::vector<SlotValue>& slots) {
  Watch::check();
  const Instruction& instruction = plan.instructions[position];
  const Node& node = instruction.call.node();
  const auto start = now();
  std::vector<SlotValue> results = evaluate_held(plan, instruction, slots);
  // The steps of a body are recorded themselves.
  if (recorder_ != nullptr && node.bodies().empty())
    recorder_->add({.node = &node, .cost = {.is_reference = instruction.extended_state < 0}}, start);
  for (const int slot : instruction.operands) {
    if (slot >= 0 && plan.slots[slot].last_use == position) slots[slot] = {};
  }
  for (size_t i = 0; i < results.size(); ++i) {
    const int slot = instruction.results[i];
    if (slot >= 0 && plan.slots[slot].last_use > position) slots[slot] = std::move(results[i]);
  }
}

std::vector<SlotValue> TunedRun::evaluate_held(const Plan& plan, const Instruction& instruction,
                                               const std::vector<SlotValue>& slots) {
  const Node& node = instruction.call.node();
  std::vector<SlotValue> results(instruction.results.size());
  if (instruction.extended_state >= 0 && trips_ != nullptr && &trips_->plan() == &plan) {
    std::vector<SlotValue> operands;
    for (const int slot : instruction.operands)
      operands.push_back(slot < 0 ? SlotValue() : value_in(plan, slots, slot));
    if (std::optional<SlotValue> longer =
            append_now(trips_->state(instruction.extended_state), operands, instruction.call.get_int("axis"),
                       *plan.state_memories[instruction.extended_state], threads())) {
      results[0] = std::move(*longer);
      return results;
    }
  }
  std::vector<Datum> operands = read(plan, instruction.operands, slots);
  std::optional<LoopTrips> trips;
  if (node.is("Loop"))
    trips.emplace(plans_->at(node.body("body")), take_over_trips(node, operands), threads());
  // An exception ends the whole run, so `trips_` need not be restored on that path.
  LoopTrips* outer = std::exchange(trips_, trips ? &*trips : nullptr);
  std::vector<Datum> data = evaluate(node, operands, *this);
  trips_ = outer;
  for (size_t i = 0; i < data.size(); ++i) results[i].datum = std::move(data[i]);
  if (trips) trips->replace_extended(results);
  return results;
}

std::vector<Datum> TunedRun::read(const Plan& plan, const std::vector<int>& wanted,
                                  const std::vector<SlotValue>& slots) {
  std::vector<Datum> data(wanted.size());
  for (size_t i = 0; i < data.size(); ++i) {
    if (wanted[i] < 0) continue;
    const Tensor& constant = plan.slots[wanted[i]].constant;
    data[i] = constant.defined() ? constant : slots[wanted[i]].dense(threads());
  }
  return data;
}

}  // namespace tensorgraft
