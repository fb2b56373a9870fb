#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "flow/scheduler.h"

namespace tensorgraft::flow {

Result result_of(Row row);

/// A caller with one request.
struct Future::State {
  explicit State(std::shared_ptr<Scheduler> owner) : scheduler(std::move(owner)) {}
  ~State();

  std::shared_ptr<Scheduler> scheduler;
  std::shared_ptr<Caller> caller = std::make_shared<Caller>();
  int64_t request = 0;
  std::vector<Result> results;  ///< Written by the thread that fetches, and read once it has ended.

  std::mutex mutex;
  Signal has_fetched;
  bool is_fetching = false;
  std::atomic<bool> has_ended = false;
};

}  // namespace tensorgraft::flow
