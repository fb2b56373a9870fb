#pragma once

// Stopping long work. A Watch belongs to a thread rather than being passed along, and the pool lends it to
// the workers that help. Parallel loops look at it by themselves, so only a loop that can take long over one
// item of `Threads::for_ranges`, or that does not use the pool, needs `pace`.

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <exception>
#include <functional>
#include <optional>
#include <thread>
#include <vector>

namespace tensorgraft {

/// While it lives, work that starts from this thread stops on request or when its time is up. Outer watches
/// hold too. A watch that has thrown goes on throwing, so code that catches an Error cannot lose the stop.
class Watch {
 public:
  using Seconds = std::chrono::duration<double>;

  /// The time starts now. `interrupted` may be empty, must outlive the watch, and is asked on this thread
  /// only.
  explicit Watch(const std::function<bool()>& interrupted, std::optional<Seconds> timeout = std::nullopt);
  explicit Watch(std::function<bool()>&& interrupted, std::optional<Seconds> timeout = std::nullopt) = delete;
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;
  ~Watch();

  /// The calling thread's, or null if nothing can stop its work.
  static Watch* current();

  /// Throws `kInterrupted`, or a LimitError for the time, if the calling thread's work must stop. For use
  /// between steps; within one, call `pace`.
  static void check();
  /// Looks as `check` does, but leaves the throwing to the next check of any thread. For a thread that must
  /// wait for its helpers.
  static void look() noexcept;

 private:
  void ask() noexcept;
  bool is_late() const;

  const std::function<bool()>* interrupted_;
  std::optional<Seconds> timeout_;
  std::chrono::steady_clock::time_point start_;
  std::thread::id owner_ = std::this_thread::get_id();
  Watch* outer_;
  std::exception_ptr interruption_;
  std::atomic<bool> is_interrupted_ = false;
};

/// Makes another thread's watch, or none, the calling thread's for as long as it lives.
class WatchScope {
 public:
  explicit WatchScope(Watch* watch);
  WatchScope(const WatchScope&) = delete;
  WatchScope& operator=(const WatchScope&) = delete;
  ~WatchScope();

 private:
  Watch* outer_;
};

/// The work between two looks at the clock, in simple operations on one element: some tens of microseconds.
inline constexpr int64_t kPace = 1 << 17;

extern constinit thread_local int64_t work_until_check;
void check_after_pace();

/// Counts work that the thread does, and every few milliseconds throws as `Watch::check` does. It costs a
/// subtraction, and the count may be wrong by a factor of a hundred.
inline void pace(int64_t work) {
  if ((work_until_check -= work) < 0) check_after_pace();
}

/// Calls `body(begin, end)` on short ranges that cover [0, count) in order, with `pace` between them.
template <class Body>
void in_paced_ranges(int64_t count, Body body) {
  for (int64_t begin = 0; begin < count; begin += kPace) {
    if (begin > 0) pace(kPace);
    body(begin, std::min(count, begin + kPace));
  }
}

/// Calls `body(i)` for each i below `count`, in order. For a body that is too short to call `pace` itself.
template <class Body>
void paced_loop(int64_t count, Body body) {
  in_paced_ranges(count, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) body(i);
  });
}

/// `count` zeros. Touching new memory takes about a second for each few gigabytes.
template <class T>
std::vector<T> paced_vector(int64_t count) {
  std::vector<T> values;
  values.reserve(count);
  in_paced_ranges(count, [&](int64_t /*begin*/, int64_t end) { values.resize(end); });
  return values;
}

/// A comparison with which a sort or a heap can be stopped.
template <class Less = std::less<>>
auto paced(Less less = {}) {
  return [less](const auto& a, const auto& b) {
    pace(4);
    return less(a, b);
  };
}

}  // namespace tensorgraft
