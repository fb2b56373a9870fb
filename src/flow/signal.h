#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>

#include "tensorgraft/flow.h"

namespace tensorgraft::flow {

using Clock = std::chrono::steady_clock;
using Deadline = Clock::time_point;
inline constexpr Deadline kNever = Deadline::max();
inline constexpr Deadline kAtOnce = Deadline::min();

Deadline deadline_after(Duration timeout);
bool has_passed(Deadline deadline);

/// A condition variable whose waiters stay awake while waits are brief, since waking a thread costs several
/// times what a hop does. Both members need the lock.
class Signal {
 public:
  void raise();
  /// May return early.
  void wait(std::unique_lock<std::mutex>& lock, Deadline deadline);

 private:
  std::condition_variable sleepers_;
  std::atomic<uint32_t> raised_ = 0;
  bool was_brief_ = false;
  Deadline crowded_until_;
};

}  // namespace tensorgraft::flow
