#include "runtime/tuned_run.h"

#include <algorithm>
#include <utility>

#include "runtime/loop_body.h"

namespace tensorgraft {
namespace {

Held value_in(const Plan& plan, const std::vector<Held>& slots, int slot) {
  const Tensor& constant = plan.slots[slot].constant;
  return constant.defined() ? Held{constant} : slots[slot];
}

/// A body's outputs are the condition and then the carried values.
int successor_slot(const Plan& body, int state) { return body.outputs[1 + state]; }

}  // namespace

Recorder::Clock::time_point TunedRun::now() const {
  return recorder_ != nullptr ? Recorder::Clock::now() : Recorder::Clock::time_point();
}

std::vector<Datum> TunedRun::run_block(const Block& block, std::vector<Datum> arguments) {
  const auto found = plans_->find(&block);
  if (found == plans_->end()) return Host::run_block(block, std::move(arguments));
  const Plan& plan = found->second;
  if (trips_ != nullptr && trips_->plan == &plan) return run_trip(*trips_, std::move(arguments));
  std::vector<Held> slots(plan.slots.size());
  for (size_t i = 0; i < arguments.size(); ++i) slots[i].datum = std::move(arguments[i]);
  execute(plan, 0, slots);
  return read(plan, plan.outputs, slots);
}

std::vector<Datum> TunedRun::run_trip(Trips& trips, std::vector<Datum> arguments) {
  const Plan& plan = *trips.plan;
  const auto is_extended = [&](size_t state) {
    return std::find(plan.extended_states.begin(), plan.extended_states.end(), state) !=
           plan.extended_states.end();
  };
  const bool is_first = trips.slots.empty();
  if (is_first) {
    trips.slots.resize(plan.slots.size());
    trips.arrays.resize(plan.outputs.size());
  }
  for (size_t i = 0; i < arguments.size(); ++i) {
    const size_t state = i - LoopBody::kControls;
    if (!is_extended(state)) {
      trips.slots[i] = {std::move(arguments[i])};
    } else {
      trips.slots[i] = is_first ? Held{arguments[i]}
                                : std::move(trips.slots[successor_slot(plan, static_cast<int>(state))]);
    }
  }
  execute(plan, is_first ? 0 : plan.invariants, trips.slots);
  std::vector<Datum> results(plan.outputs.size());
  for (size_t i = 0; i < results.size(); ++i) {
    results[i] = is_extended(i - 1) ? std::move(arguments[i - 1 + LoopBody::kControls])
                                    : value_in(plan, trips.slots, plan.outputs[i]).dense(threads());
  }
  return results;
}

void TunedRun::execute(const Plan& plan, int first, std::vector<Held>& slots) {
  for (int position = first; position < static_cast<int>(plan.instructions.size());) {
    if (!plan.instructions[position].is_dynamic) {
      auto& bound = plan.segments[position];
      auto segment = bound.find([&](const Segment& candidate) { return candidate.fits(slots); });
      if (!segment) {
        // Binding holds each new buffer against the limit, and those will take the place of the old.
        arena_->uncharge();
        const auto start = now();
        segment = bound.add(std::make_shared<const Segment>(bind_segment(plan, position, slots, threads())));
        if (recorder_ != nullptr) recorder_->add(nullptr, start);
      }
      segment->run(slots, arena_->reserve(segment->arena_bytes), *this, recorder_);
      position = segment->end;
      if (!segment->ends_at_dynamic) continue;
    }
    run_dynamic(plan, position++, slots);
  }
}

void TunedRun::run_dynamic(const Plan& plan, int position, std::vector<Held>& slots) {
  poll();
  const Instruction& instruction = plan.instructions[position];
  const Node& node = instruction.call.node();
  const auto start = now();
  std::vector<Held> results = evaluate_held(plan, instruction, slots);
  // The steps of a body are recorded themselves.
  if (recorder_ != nullptr && node.bodies().empty()) recorder_->add(&node, start);
  for (const int slot : instruction.operands) {
    if (slot >= 0 && plan.slots[slot].last_use == position) slots[slot] = {};
  }
  for (size_t i = 0; i < results.size(); ++i) {
    const int slot = instruction.results[i];
    if (slot >= 0 && plan.slots[slot].last_use > position) slots[slot] = std::move(results[i]);
  }
}

std::vector<Held> TunedRun::evaluate_held(const Plan& plan, const Instruction& instruction,
                                          const std::vector<Held>& slots) {
  const Node& node = instruction.call.node();
  std::vector<Held> results(instruction.results.size());
  if (instruction.extended_state >= 0 && trips_ != nullptr && trips_->plan == &plan) {
    if (std::optional<Held> longer = trips_->arrays[instruction.extended_state].append(
            slots[instruction.operands[0]], value_in(plan, slots, instruction.operands[1]),
            instruction.call.get_int("axis"), threads())) {
      results[0] = std::move(*longer);
      return results;
    }
  }
  // An exception ends the whole run, so `trips_` need not be restored on that path.
  Trips trips = {node.is("Loop") ? &plans_->at(node.body("body")) : nullptr};
  Trips* outer = std::exchange(trips_, &trips);
  std::vector<Datum> data = evaluate(node, read(plan, instruction.operands, slots), *this);
  trips_ = outer;
  for (size_t i = 0; i < data.size(); ++i) results[i].datum = std::move(data[i]);
  if (trips.slots.empty()) return results;
  for (const int state : trips.plan->extended_states)
    results[state] = trips.slots[successor_slot(*trips.plan, state)];
  return results;
}

std::vector<Datum> TunedRun::read(const Plan& plan, const std::vector<int>& wanted,
                                  const std::vector<Held>& slots) {
  std::vector<Datum> data(wanted.size());
  for (size_t i = 0; i < data.size(); ++i) {
    if (wanted[i] < 0) continue;
    const Tensor& constant = plan.slots[wanted[i]].constant;
    data[i] = constant.defined() ? constant : slots[wanted[i]].dense(threads());
  }
  return data;
}

}  // namespace tensorgraft
