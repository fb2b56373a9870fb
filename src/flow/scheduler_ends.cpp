// The scheduler's side that faces its callers: feeding, fetching and cancelling.

#include <pthread.h>

#include <algorithm>
#include <utility>

#include "core/fail.h"
#include "flow/node.h"

namespace tensorgraft::flow {

int Scheduler::generation() {
  static int forks = 0;
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] { ++forks; });
  return forks;
}

void Scheduler::check_process() const {
  if (is_inherited()) {
    tensorgraft::fail("a pipeline cannot be used in a forked child, which lacks its threads; make one there");
  }
}

Scheduler::Lock Scheduler::enter() const {
  check_process();
  return Lock(mutex_);
}

int64_t Scheduler::done() const { return nodes_.back()->inbox.done(); }

bool Scheduler::is_full(const Caller& caller) const {
  return caller.results.size() >= nodes_.back()->stats.capacity;
}

void Scheduler::wake_callers() {
  nodes_.front()->may_emit.raise();
  nodes_.back()->has_input.raise();
}

/// Moves the next result from the outputs to its owner, so that those behind it can be reached.
bool Scheduler::set_aside(const Caller& mover, Deadline& look_again) {
  std::optional<Row> row = next_row(*nodes_.back(), look_again);
  if (!row) return false;
  if (&callers_.set_aside(std::move(*row)) != &mover) nodes_.back()->has_input.raise();
  return true;
}

Status Scheduler::feed(std::vector<Item>& items, int64_t& request, Deadline deadline, const Feeding& how) {
  Lock lock = enter();
  Node& feed = *nodes_.front();
  Node& sink = *nodes_.back();
  const int inputs = static_cast<int>(feed.readers.size());
  if (items.size() != inputs)
    tensorgraft::fail("the pipeline has {} inputs but was fed {}", inputs, items.size());
  const std::shared_ptr<Caller> caller = how.caller ? how.caller : callers_.this_thread(done());
  const auto has_room = [&] {
    for (int input = 0; input < inputs; ++input) {
      if (items[input].has_value() && feed.blocker(input) != nullptr) return false;
    }
    return !is_full(*caller);
  };
  while (!finished_ && !caller->finished && !has_room()) {
    if (how.or_result && !caller->results.empty()) return Status::kTimedOut;
    // Results that another caller leaves unfetched must not keep this one out.
    const bool watches = how.or_result || callers_.has_rivals(*caller, done());
    Deadline look_again = deadline;
    if (watches && !is_full(*caller) && (how.or_result || sink.inbox.any_full()) &&
        set_aside(*caller, look_again)) {
      continue;
    }
    if (has_passed(deadline)) return Status::kTimedOut;
    awaiting_room_ += watches ? 1 : 0;
    (watches ? sink.has_input : feed.may_emit).wait(lock, look_again);
    awaiting_room_ -= watches ? 1 : 0;
  }
  if (finished_ || caller->finished) return Status::kEnded;
  request = how.continues && more_to_feed_ ? fed_ : ++fed_;
  more_to_feed_ = how.more;
  callers_.record(caller, request, done());
  for (int input = 0; input < inputs; ++input) {
    fed_partly_ |= !items[input].has_value();
    if (items[input].has_value()) deliver(feed, input, {request, std::move(items[input])});
  }
  advance(feed);
  return Status::kDone;
}

Status Scheduler::fetch(Row& result, Deadline deadline, const Fetching& how) {
  Lock lock = enter();
  const std::shared_ptr<Caller> caller = how.caller ? how.caller : callers_.this_thread(done());
  caller->fetches |= caller->just_fed;
  while (!stopped_) {
    const Claim claim{*caller, how.gives_up == kNever, finished_, done()};
    if (Caller* holder = callers_.holder(claim, *caller)) {
      if (is_full(*holder)) wake_callers();
      result = std::move(holder->results.front());
      holder->results.pop_front();
      holder->is_helped |= holder != caller.get();
      holder->just_fed = caller->just_fed = false;
      return Status::kDone;
    }
    Deadline look_again = deadline;
    if (callers_.is_pending(claim) && (set_aside(*caller, look_again) || done() != claim.done)) continue;
    if (caller->is_thread ? finished_ && !callers_.is_pending(claim)
                          : caller->finished && (!caller->is_owed(claim.done) || caller->is_cancelled())) {
      caller->is_answered = !caller->is_cancelled();
      break;
    }
    if (has_passed(deadline)) {
      if (has_passed(how.gives_up)) caller->just_fed = false;
      return Status::kTimedOut;
    }
    nodes_.back()->has_input.wait(lock, look_again);
  }
  return Status::kEnded;
}

Status Scheduler::fetch_one(int output, Row& result, Deadline deadline) {
  Lock lock = enter();
  Node& sink = *nodes_.back();
  if (output < 0 || output >= static_cast<int>(sink.writers.size())) {
    tensorgraft::fail("the pipeline has {} outputs, so there is no output {}", sink.writers.size(), output);
  }
  while (!stopped_ && sink.inbox.done(output) != kEnd) {
    if (std::optional<Row> row = sink.inbox.next(output)) {
      made_room(sink);
      result = std::move(*row);
      return Status::kDone;
    }
    if (has_passed(deadline)) return Status::kTimedOut;
    sink.has_input.wait(lock, deadline);
  }
  return Status::kEnded;
}

void Scheduler::finish() {
  const Lock lock = enter();
  finished_ = true;
  advance(*nodes_.front());
  wake_callers();
}

void Scheduler::finish(Caller& caller) {
  if (is_inherited()) return;
  const Lock lock(mutex_);
  caller.finished = true;
  wake_callers();
}

void Scheduler::drop_through(int64_t request) {
  dropped_ = std::max(dropped_, request);
  for (const std::unique_ptr<Node>& node : nodes_) {
    node->inbox.refuse(dropped_);
    advance(*node);
    node->has_input.raise();
    node->may_emit.raise();
  }
}

void Scheduler::cancel(Caller* caller) {
  if (is_inherited()) return;
  const Lock lock(mutex_);
  Caller& owner = caller != nullptr ? *caller : *callers_.this_thread(done());
  callers_.cancel(owner);
  last_cancelled_ = std::max<int64_t>(last_cancelled_, owner.last);
  // What lies behind the requests of others is dropped as the stages come to it.
  drop_through(callers_.unwanted(done()));
}

void Scheduler::stop() {
  if (is_inherited()) return;
  const Lock lock(mutex_);
  finished_ = true;
  stopped_ = true;
  callers_.clear();
  drop_through(kEnd);
}

bool Scheduler::ended() {
  const Lock lock = enter();
  Caller& caller = *callers_.this_thread(done());
  const Claim claim{caller, true, finished_, done()};
  return stopped_ || (finished_ && !callers_.is_pending(claim) && callers_.holder(claim, caller) == nullptr);
}

}  // namespace tensorgraft::flow
