#include "flow/future.h"

#include <utility>

#include "core/fail.h"

namespace tensorgraft::flow {

Result result_of(Row row) {
  if (row.failure) row.items.clear();
  return {row.request, std::move(row.items), std::move(row.failure)};
}

Future::State::~State() {
  if (request != 0 && !has_ended) scheduler->cancel(caller.get());
}

int64_t Future::request() const { return state_->request; }

bool Future::wait(Duration timeout) const {
  State& state = *state_;
  state.scheduler->check_process();
  const Deadline deadline = deadline_after(timeout);
  {
    // One thread fetches, which keeps the results in order.
    std::unique_lock lock(state.mutex);
    while (state.is_fetching && !has_passed(deadline)) state.has_fetched.wait(lock, deadline);
    if (state.is_fetching || state.has_ended) return state.has_ended;
    state.is_fetching = true;
  }
  Row row;
  Status status = Status::kDone;
  while ((status = state.scheduler->fetch(row, deadline, {state.caller, deadline})) == Status::kDone)
    state.results.push_back(result_of(std::move(row)));
  const std::lock_guard lock(state.mutex);
  state.is_fetching = false;
  state.has_ended = status == Status::kEnded;
  state.has_fetched.raise();
  return state.has_ended;
}

const std::vector<Result>& Future::get() const {
  wait();
  if (!state_->caller->is_answered)
    fail(ErrorKind::kInterrupted, "request {} was cancelled, or its pipeline was stopped", state_->request);
  return state_->results;
}

void Future::cancel() const {
  if (!state_->has_ended) state_->scheduler->cancel(state_->caller.get());
}

}  // namespace tensorgraft::flow
