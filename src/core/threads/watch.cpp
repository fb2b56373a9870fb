#include "core/threads/watch.h"

#include <ctime>
#include <utility>

#include "core/fail.h"
#include "core/memory/budget.h"
#include "core/memory/memory.h"
#include "core/threads/work_limit.h"
#include "tensorgraft/limit_error.h"

namespace tensorgraft {
namespace {

thread_local Watch* innermost = nullptr;
thread_local long last_tick = 0;

/// Whether the system's coarse clock has moved since the thread last asked. It ticks every few milliseconds,
/// and is far cheaper to read than what a check may call.
bool has_ticked() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return std::exchange(last_tick, now.tv_nsec) != now.tv_nsec;
}

/// Sets aside what a kernel's thread is in the middle of, as `interrupted` may run a model of its own: in
/// Python it calls the handlers of signals.
struct Interlude {
  BudgetScope uncharged{nullptr};
  NoWorkLimit unlimited;
  ScratchKeeper scratch;
};

}  // namespace

constinit thread_local int64_t work_until_check = 0;

void check_after_pace() {
  work_until_check = kPace;
  if (innermost == nullptr || !has_ticked()) return;
  const Interlude interlude;
  Watch::check();
}

Watch::Watch(const std::function<bool()>& interrupted, std::optional<Seconds> timeout)
    : interrupted_(&interrupted), timeout_(timeout), outer_(innermost) {
  if (timeout && !(timeout->count() >= 0)) {
    fail("timeout must be 0 seconds or more but is {}", timeout->count());
  }
  if (timeout) start_ = std::chrono::steady_clock::now();
  if (interrupted || timeout) innermost = this;
}

Watch::~Watch() { innermost = outer_; }

Watch* Watch::current() { return innermost; }

void Watch::check() {
  for (Watch* watch = innermost; watch != nullptr; watch = watch->outer_) {
    watch->ask();
    if (watch->is_interrupted_.load(std::memory_order_acquire)) std::rethrow_exception(watch->interruption_);
    if (watch->is_late()) {
      throw LimitError(Limit::kTime,
                       fmt::format("the run passed its timeout of {:g} s", watch->timeout_->count()));
    }
  }
}

void Watch::look() noexcept {
  if (innermost == nullptr || !has_ticked()) return;
  const Interlude interlude;
  for (Watch* watch = innermost; watch != nullptr; watch = watch->outer_) watch->ask();
}

bool Watch::is_late() const {
  return timeout_ && Seconds(std::chrono::steady_clock::now() - start_).count() >= timeout_->count();
}

void Watch::ask() noexcept {
  if (!*interrupted_ || owner_ != std::this_thread::get_id() || is_interrupted_) return;
  try {
    const WatchScope unwatched(nullptr);
    if ((*interrupted_)()) fail(ErrorKind::kInterrupted, "the run was interrupted");
  } catch (...) {
    interruption_ = std::current_exception();
    is_interrupted_.store(true, std::memory_order_release);
  }
}

WatchScope::WatchScope(Watch* watch) : outer_(std::exchange(innermost, watch)) {}

WatchScope::~WatchScope() { innermost = outer_; }

}  // namespace tensorgraft
