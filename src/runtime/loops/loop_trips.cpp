#include "runtime/loops/loop_trips.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/threads/watch.h"
#include "ops/kernel.h"
#include "runtime/loops/loop_body.h"
#include "runtime/state/append.h"

namespace tensorgraft {
namespace {

// A body's inputs are the counter, the condition and the carried values. Its outputs lack the counter.
constexpr size_t kCounter = 0;
constexpr size_t kCondition = 1;
constexpr size_t kControls = LoopBody::kControls;

bool is_one_bool(const Datum& datum) {
  return datum.is_tensor() && datum.dtype() == DType::kBool && datum.tensor().size() == 1;
}

const Segment::Export* export_of(const Segment& segment, int slot) {
  const auto found = std::find_if(segment.exports.begin(), segment.exports.end(),
                                  [&](const Segment::Export& value) { return value.slot == slot; });
  return found != segment.exports.end() ? &*found : nullptr;
}

/// A result that becomes the next trip's argument. It goes by way of spare memory, as it may itself be an
/// argument.
struct Handover {
  const std::byte* from;
  Tensor spare;
  std::byte* to;
};

}  // namespace

LoopTrips::LoopTrips(const Plan& body, std::optional<Ending> ending, const Threads& threads)
    : plan_(&body),
      ending_(ending),
      threads_(threads),
      slots_(body.slots.size()),
      states_(body.outputs.size()),
      results_(body.outputs.size()) {}

bool LoopTrips::is_extended(size_t state) const {
  return std::count(plan_->extended_states.begin(), plan_->extended_states.end(), state) > 0;
}

SlotValue LoopTrips::value_in(int slot) const {
  const Tensor& constant = plan_->slots[slot].constant;
  return constant.defined() ? SlotValue{constant} : slots_[slot];
}

bool LoopTrips::caches_have_room() const {
  return std::all_of(plan_->caches.begin(), plan_->caches.end(), [&](const Plan::Cache& cache) {
    return states_[cache.state].length(0) + cache.added <= states_[cache.state].capacity();
  });
}

void LoopTrips::extend_caches() {
  for (const Plan::Cache& cache : plan_->caches) {
    State& state = states_[cache.state];
    const auto tell = [&](int slot) {
      *reinterpret_cast<int64_t*>(const_cast<std::byte*>(slots_[slot].datum.tensor().bytes())) =
          state.length(0);
    };
    tell(cache.start);
    state.set_length(0, state.length(0) + cache.added);
    tell(cache.end);
  }
}

void LoopTrips::enter(std::vector<Datum> arguments) {
  arguments_ = std::move(arguments);
  results_[0] = {arguments_[kCondition]};
  for (size_t state = 0; state < plan_->carried; ++state) {
    if (!has_run_ || !is_extended(state)) results_[1 + state] = {arguments_[kControls + state]};
  }
  if (has_run_) return;
  send_arguments();
  for (const Plan::Cache& cache : plan_->caches)
    slack_ = std::min(slack_, slack_for(results_[1 + cache.state], cache.axis));
  for (const Plan::Cache& cache : plan_->caches) {
    const SlotValue& first = results_[1 + cache.state];
    states_[cache.state] = State(first, cache.axis, /*has_rows=*/false,
                                 capacity_for(first.datum.tensor().shape()[cache.axis] + cache.added),
                                 *plan_->state_memories[cache.state], threads_);
  }
}

void LoopTrips::send_arguments() {
  sent_.resize(arguments_.size());
  for (size_t i = kControls; i < arguments_.size(); ++i) {
    const MemorySpace* memory = plan_->slots[i].read_in;
    const bool is_carried = i < kControls + plan_->carried;
    // A short capture may decide a shape, and a small carried value passes through the host anyway.
    constexpr int64_t kMostShapeBytes = 512;
    if (memory == nullptr || memory->is_host() || !arguments_[i].is_tensor() ||
        std::cmp_less_equal(arguments_[i].tensor().byte_size(),
                            is_carried ? Plan::kMostHandedOver : kMostShapeBytes))
      continue;
    (is_carried ? results_[i - 1] : sent_[i]) = SlotValue::upload(arguments_[i].tensor(), *memory);
  }
}

void LoopTrips::load() {
  if (ending_ && has_run_) {
    // New tensors, because a carried value may still be the last ones.
    arguments_[kCounter] = Tensor::of<int64_t>(arguments_[kCounter].tensor().shape(), {trip_});
    arguments_[kCondition] = Tensor::of<bool>(arguments_[kCondition].tensor().shape(),
                                              {results_[0].datum.tensor().data<bool>()[0]});
  }
  for (size_t i = 0; i < arguments_.size(); ++i) {
    const bool is_carried = i >= kControls && i < kControls + plan_->carried;
    slots_[i] = is_carried                   ? std::move(results_[i - 1])
                : sent_[i].device != nullptr ? sent_[i]
                                             : SlotValue{arguments_[i]};
  }
  // Each move means binding again, so the caches all move when one has to.
  const bool must_move = !caches_have_room();
  for (const Plan::Cache& cache : plan_->caches) {
    State& state = states_[cache.state];
    if (must_move) state.grow(capacity_for(state.length(0) + cache.added), threads_);
    slots_[kControls + cache.state] = state.held_pool();
    for (const int slot : {cache.start, cache.end}) slots_[slot] = {Tensor(DType::kInt64, {})};
  }
  extend_caches();
}

void LoopTrips::collect() {
  for (size_t i = 0; i < results_.size(); ++i) results_[i] = value_in(plan_->outputs[i]);
  has_run_ = true;
  ++trip_;
}

bool LoopTrips::can_repeat(const Segment& segment) const {
  if (segment.end != std::ssize(plan_->instructions)) return false;
  const auto is_end = [&](int slot) {
    return std::any_of(plan_->caches.begin(), plan_->caches.end(),
                       [&](const Plan::Cache& cache) { return cache.start == slot || cache.end == slot; });
  };
  for (const Segment::Guard& guard : segment.guards) {
    if (guard.contents.defined() && (guard.slot < kControls + plan_->carried || is_end(guard.slot)))
      return false;
  }
  size_t bytes = 0;
  for (size_t i = 0; i < plan_->outputs.size(); ++i) {
    if (i > 0 && is_extended(i - 1)) continue;
    const SlotValue& argument = slots_[1 + i];
    if (!argument.datum.is_tensor() || !argument.strides.empty() || argument.device != nullptr ||
        argument.datum.dtype() == DType::kString)
      return false;
    const Tensor& before = argument.datum.tensor();
    const auto fits = [&](DType dtype, const Shape& shape, const Ints& strides) {
      return dtype == before.dtype() && strides.empty() &&
             (i == 0 ? element_count(shape) == 1 : shape == before.shape());
    };
    if (const Segment::Export* after = export_of(segment, plan_->outputs[i])) {
      if (!fits(after->dtype, after->shape, after->strides)) return false;
    } else if (const SlotValue held = value_in(plan_->outputs[i]);
               !held.datum.is_tensor() || held.device != nullptr ||
               !fits(held.datum.dtype(), held.datum.tensor().shape(), held.strides)) {
      return false;
    }
    bytes += before.byte_size();
  }
  // With more to hand over, that would cost more than it saves.
  return bytes <= Plan::kMostHandedOver;
}

bool LoopTrips::repeat(const Segment& segment, Arenas& arenas, Evaluator& evaluator, Recorder* recorder) {
  if (!ending_ || !can_repeat(segment)) return false;
  // The arguments are written over, so they must be nobody else's.
  for (size_t i = 0; i < kControls + plan_->carried; ++i) {
    if (i < kControls || !is_extended(i - kControls)) slots_[i].datum = slots_[i].datum.tensor().clone();
  }
  const auto memory_of = [&](size_t slot) { return Tensor(slots_[slot].datum.tensor()).bytes(); };
  const Segment::Locations memory = segment.locate(slots_, arenas);
  const Frame frame(memory.addresses.data(), evaluator, evaluator.threads());
  std::vector<Handover> handovers;
  for (size_t i = 0; i < plan_->outputs.size(); ++i) {
    const Tensor& argument = slots_[1 + i].datum.tensor();
    if ((i > 0 && is_extended(i - 1)) || argument.size() == 0) continue;
    const Segment::Export* made = export_of(segment, plan_->outputs[i]);
    handovers.push_back({made != nullptr ? frame.at<std::byte>(made->place)
                                         : value_in(plan_->outputs[i]).datum.tensor().bytes(),
                         argument.clone(), memory_of(1 + i)});
  }
  auto* counter = reinterpret_cast<int64_t*>(memory_of(kCounter));
  results_[0] = slots_[kCondition];

  while (true) {
    Watch::check();
    segment.perform(frame, recorder);
    for (Handover& value : handovers) std::memcpy(value.spare.bytes(), value.from, value.spare.byte_size());
    for (Handover& value : handovers) std::memcpy(value.to, value.spare.bytes(), value.spare.byte_size());
    *counter = ++trip_;
    if (!goes_on() || !caches_have_room()) break;
    extend_caches();
  }
  for (size_t state = 0; state < plan_->carried; ++state) results_[1 + state] = slots_[kControls + state];
  return true;
}

bool LoopTrips::goes_on() const {
  // The kernel refuses a condition that is anything else.
  if (!ending_ || trip_ >= ending_->limit || !is_one_bool(results_[0].datum)) return false;
  return !ending_->obeys_condition || results_[0].datum.tensor().data<bool>()[0];
}

std::vector<Datum> LoopTrips::answer() {
  std::vector<Datum> results(results_.size());
  for (size_t i = 0; i < results.size(); ++i)
    results[i] = is_extended(i - 1) ? std::move(arguments_[1 + i]) : results_[i].dense(threads_);
  if (ending_ && is_one_bool(results[0])) results[0] = Tensor::of<bool>({}, {false});
  return results;
}

void LoopTrips::replace_extended(std::vector<SlotValue>& results) const {
  if (!has_run_) return;
  for (const int state : plan_->extended_states) results[state] = results_[1 + state];
  for (const Plan::Cache& cache : plan_->caches)
    results[cache.state] = states_[cache.state].view(states_[cache.state].length(0));
}

}  // namespace tensorgraft
