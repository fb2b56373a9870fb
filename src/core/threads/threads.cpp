#include "core/threads/threads.h"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <csignal>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>

#include "core/memory/budget.h"
#include "core/memory/memory.h"
#include "core/threads/watch.h"
#include "core/threads/work_limit.h"

namespace tensorgraft {
namespace {

constexpr int kMostThreads = 256;
constexpr int kMostParts = 64;
constexpr std::chrono::microseconds kSpinTime{200};
/// What a task counts for `pace`. Some take well under a microsecond, so not each may look at the clock.
constexpr int64_t kTaskPace = kPace / 4;

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

/// One parallel loop. It lives on the caller's stack.
class Job {
 public:
  Job(int64_t tasks, int parts, FunctionRef<void(int64_t)> task) : task_(task), part_count_(parts) {
    for (int i = 0; i < parts; ++i) {
      parts_[i].next = tasks * i / parts;
      parts_[i].end = tasks * (i + 1) / parts;
    }
  }

  void work(int first_part) noexcept {
    const BudgetScope budget(budget_);
    const WatchScope watch(watch_);
    try {
      for (int i = 0; i < part_count_; ++i) drain(parts_[(first_part + i) % part_count_]);
    } catch (...) {
      if (!failed_.exchange(true)) error_ = std::current_exception();
    }
  }

  void rethrow() const {
    if (error_) std::rethrow_exception(error_);
  }

 private:
  // Plain integers, so that the parts that a job does not use cost nothing to construct.
  struct alignas(kAlignment) Part {
    int64_t next;
    int64_t end;
  };

  void drain(Part& part) {
    const std::atomic_ref<int64_t> next(part.next);
    while (next.load(std::memory_order_relaxed) < part.end && !failed_.load(std::memory_order_relaxed)) {
      const int64_t index = next.fetch_add(1, std::memory_order_relaxed);
      if (index >= part.end) break;
      pace(kTaskPace);
      task_(index);
    }
  }

  FunctionRef<void(int64_t)> task_;
  Budget* budget_ = Budget::current();
  Watch* watch_ = Watch::current();
  int part_count_;
  std::atomic<bool> failed_{false};
  std::exception_ptr error_;
  std::array<Part, kMostParts> parts_;
};

/// A worker's mailbox. A caller moves it from idle to reserved, offered and in the end back to idle; the
/// worker moves it from offered to working and done. An offer that is not yet taken can be withdrawn, so
/// nobody waits for a worker that is asleep or has lost its CPU.
class alignas(kAlignment) Worker {
 public:
  bool offer(Job& job, int part) {
    if (!move(kIdle, kReserved)) return false;
    job_ = &job;
    part_ = part;
    state_.store(kOffered);
    if (asleep_.load()) {
      alarm_.fetch_add(1);
      alarm_.notify_one();
    }
    return true;
  }

  void finish() {
    if (move(kOffered, kIdle)) return;
    for (int spins = 0; state_.load(std::memory_order_acquire) != kDone; ++spins) {
      if (spins < 4096) {
        relax();
        continue;
      }
      // Only the caller's thread can learn of an interruption, and the worker must hear of it.
      Watch::look();
      std::this_thread::yield();
    }
    state_.store(kIdle, std::memory_order_release);
  }

  [[noreturn]] void serve() {
    while (true) {
      await_offer();
      if (!move(kOffered, kWorking)) continue;
      job_->work(part_);
      state_.store(kDone, std::memory_order_release);
    }
  }

 private:
  enum State : int { kIdle, kReserved, kOffered, kWorking, kDone };

  bool move(State from, State to) { return state_.compare_exchange_strong(from, to); }

  void await_offer() {
    const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
    do {
      for (int i = 0; i < 64; ++i) {
        if (state_.load(std::memory_order_acquire) == kOffered) return;
        relax();
      }
    } while (std::chrono::steady_clock::now() < deadline);
    trim_thread_scratch();
    const int alarm = alarm_.load();
    asleep_.store(true);
    if (state_.load() != kOffered) alarm_.wait(alarm);
    asleep_.store(false);
  }

  std::atomic<State> state_{kIdle};
  std::atomic<bool> asleep_{false};
  std::atomic<int> alarm_{0};
  Job* job_ = nullptr;
  int part_ = 0;
};

class Pool {
 public:
  /// The pool is never destroyed, as its threads may outlive `main`. A forked child, which has none of
  /// them, starts a new one.
  static Pool& get() {
    static Pool* pool = [] {
      pthread_atfork(nullptr, nullptr, [] { pool = new Pool; });
      return new Pool;
    }();
    return *pool;
  }

  void run(int64_t tasks, int threads, FunctionRef<void(int64_t)> task) {
    const int started = grow(threads - 1);
    const int parts = std::min(threads, kMostParts);
    Job job(tasks, parts, task);
    std::array<Worker*, kMostThreads> helpers;
    int count = 0;
    for (int i = 0; i < started && count < threads - 1; ++i) {
      if (workers_[i].offer(job, (count + 1) % parts)) helpers[count++] = &workers_[i];
    }
    job.work(0);
    for (int i = 0; i < count; ++i) helpers[i]->finish();
    job.rethrow();
  }

 private:
  int grow(int wanted) {
    if (const int started = started_.load(std::memory_order_acquire); started >= wanted) return started;
    const std::lock_guard lock(mutex_);
    // Workers inherit a full signal mask, so that signals reach the program's own threads.
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    sigdelset(&all, SIGBUS);  // A fault cannot wait, and a BusErrorGuard may mend it.
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    try {
      for (; started_ < wanted; ++started_) std::thread(&Worker::serve, &workers_[started_]).detach();
    } catch (const std::system_error&) {
      // The system allows no more threads; the loop runs on those that there are.
    }
    pthread_sigmask(SIG_SETMASK, &previous, nullptr);
    return started_;
  }

  std::array<Worker, kMostThreads> workers_;
  std::atomic<int> started_{0};
  std::mutex mutex_;
};

}  // namespace

void Threads::for_each(int64_t tasks, FunctionRef<void(int64_t)> task) const {
  const auto threads = static_cast<int>(std::min<int64_t>({count_, tasks, kMostThreads}));
  if (threads > 1) return Pool::get().run(tasks, threads, task);
  for (int64_t i = 0; i < tasks; ++i) {
    if (i > 0) pace(kTaskPace);
    task(i);
  }
}

void Threads::for_ranges(int64_t size, int64_t cost, FunctionRef<void(int64_t, int64_t)> task) const {
  // A few microseconds of work, well above the cost of handing a task to a spinning worker.
  constexpr double kLeastTaskCost = 16384;
  constexpr int kTasksPerThread = 4;
  if (size <= 0) return;
  const double work = static_cast<double>(size) * static_cast<double>(cost);
  announce_work(work);
  const double affordable = work / kLeastTaskCost;
  auto tasks = std::min(size, static_cast<int64_t>(std::min<double>(affordable, count_ * kTasksPerThread)));
  if (count_ == 1) tasks = 1;
  // Work can be stopped between tasks, so none is much over a few milliseconds.
  constexpr double kLongestTaskCost = 256 * kLeastTaskCost;
  constexpr double kMostTasks = 1 << 20;
  tasks =
      std::max(tasks, std::min(size, static_cast<int64_t>(std::min(work / kLongestTaskCost, kMostTasks))));
  if (tasks <= 1) return task(0, size);
  if (tasks > count_) tasks -= tasks % count_;
  for_each(tasks, [&](int64_t i) {
    pace(kPace);
    task(size * i / tasks, size * (i + 1) / tasks);
  });
}

}  // namespace tensorgraft
