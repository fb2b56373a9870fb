#include "flow/signal.h"

#include <algorithm>
#include <thread>

namespace tensorgraft::flow {
namespace {

using namespace std::chrono_literals;

/// Longer than a request takes through several sleeping stages, or they would never start to stay awake.
constexpr Duration kBrief = 200us;
/// A yield that takes this long went to a thread with real work, which only a sleeper can preempt.
constexpr Duration kLostTurn = 1ms;
/// Sleeping for so many times the length of a lost turn keeps such losses to a small share.
constexpr int kCaution = 64;
constexpr Duration kLongestCaution = 1s;

}  // namespace

Deadline deadline_after(Duration timeout) {
  if (timeout <= Duration::zero()) return kAtOnce;
  if (timeout == kForever) return kNever;
  const Deadline now = Clock::now();
  return timeout < kNever - now ? now + timeout : kNever;
}

bool has_passed(Deadline deadline) {
  return deadline == kAtOnce || (deadline != kNever && Clock::now() >= deadline);
}

void Signal::raise() {
  raised_.fetch_add(1, std::memory_order_relaxed);
  sleepers_.notify_all();
}

void Signal::wait(std::unique_lock<std::mutex>& lock, Deadline deadline) {
  if (deadline == kAtOnce) return;
  const auto is_raised = [this, seen = raised_.load(std::memory_order_relaxed)] {
    return raised_.load(std::memory_order_relaxed) != seen;
  };
  const Deadline start = Clock::now();
  if (was_brief_ && start >= crowded_until_) {
    const Deadline end = std::min(deadline, start + kBrief);
    Deadline now = start;
    lock.unlock();
    // There may be more stages than cores. The lock is only tried, since waiting for it is a sleep too.
    while (now < end && !(is_raised() && lock.try_lock())) {
      std::this_thread::yield();
      now = Clock::now();
    }
    if (!lock.owns_lock()) lock.lock();
    if (now - start > kLostTurn) crowded_until_ = now + std::min(kCaution * (now - start), kLongestCaution);
  }
  if (deadline == kNever) {
    sleepers_.wait(lock, is_raised);
  } else {
    sleepers_.wait_until(lock, deadline, is_raised);
  }
  was_brief_ = Clock::now() - start < kBrief;
}

}  // namespace tensorgraft::flow
