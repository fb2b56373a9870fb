#include "ir/model_lock.h"

#include <pthread.h>

#include <condition_variable>

#include "core/fail.h"
#include "core/threads/fork_safe_mutex.h"
#include "ir/model.h"

namespace tensorgraft {
namespace {

/// A child's new threads may get the addresses and ids of the parent's, but never their numbers.
uint64_t thread_number() {
  static std::atomic<uint64_t> count = 0;
  thread_local const uint64_t number = ++count;
  return number;
}

struct Forks {
  uint64_t count = 0;
  uint64_t survivor = 0;  ///< The one thread that came through the last.
};

Forks& forks() {
  static Forks record;
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] {
    record = {record.count + 1, thread_number()};
  });
  return record;
}

std::vector<ModelMutex*>& held_by_this_thread() {
  thread_local std::vector<ModelMutex*> held;
  return held;
}

std::atomic<void (*)(FunctionRef<void()>)> around_waits = +[](FunctionRef<void()> wait) { wait(); };

[[noreturn]] void refuse() {
  fail(
      "another thread is running a rule, a body or an operator of yours on this graph; wait for it, or use a "
      "copy");
}

}  // namespace

/// It has its own condition variable, as one that a vanished thread waited on is of no use after a fork.
struct ModelMutex::Waiter {
  uint64_t thread;
  bool is_answered = false;
  std::condition_variable answered;

  void answer() {
    is_answered = true;
    answered.notify_one();
  }
};

void ModelMutex::recover_from_fork() {
  if (std::exchange(forks_, forks().count) == forks().count) return;
  waiters_.clear();
  if (holder_ == 0 || holder_ == forks().survivor) return;
  is_torn_ = writers_ > 0;
  holder_ = 0;
  refusals_ = 0;
}

void ModelMutex::lock() {
  const uint64_t thread = thread_number();
  if (holder_ == thread) {
    ++depth_;
    return;
  }
  const Forks& known = forks();
  const auto take = [&] {
    if (forks_ != known.count) recover_from_fork();
    if (holder_ == 0 && !is_torn_) holder_ = thread;
    return holder_ == thread || is_torn_ || refusals_ > 0;
  };
  std::unique_lock guard(fork_safe_mutex(this));
  const bool is_settled = take();
  guard.unlock();
  if (!is_settled) {
    const Busy busy;
    around_waits.load()([&] {
      std::unique_lock waiting(fork_safe_mutex(this));
      if (take()) return;
      Waiter waiter{thread};
      waiters_.push_back(&waiter);
      waiter.answered.wait(waiting, [&] { return waiter.is_answered; });
    });
  }
  if (is_torn_) fail("another thread was changing this graph when the process was forked; load it again");
  if (holder_ != thread) refuse();
  depth_ = 1;
  held_by_this_thread().push_back(this);
}

void ModelMutex::unlock() {
  if (--depth_ > 0) return;
  std::erase(held_by_this_thread(), this);
  const std::lock_guard guard(fork_safe_mutex(this));
  recover_from_fork();
  // Handed on in the order of arrival, so that a thread which saves in a loop starves no other.
  holder_ = waiters_.empty() ? 0 : waiters_.front()->thread;
  if (waiters_.empty()) return;
  waiters_.front()->answer();
  waiters_.erase(waiters_.begin());
}

void ModelMutex::set_refusing(bool refusing) {
  const std::lock_guard guard(fork_safe_mutex(this));
  recover_from_fork();
  refusals_ += refusing ? 1 : -1;
  for (Waiter* waiter : std::exchange(waiters_, {})) waiter->answer();
}

ModelLock::ModelLock(const Model& model, Access access) : mutex_(model.mutex), access_(access) {
  mutex_.lock();
  if (access_ == kWrite) ++mutex_.writers_;
}

ModelLock::~ModelLock() {
  if (access_ == kWrite) --mutex_.writers_;
  mutex_.unlock();
}

Busy::Busy() : held_(held_by_this_thread()) {
  for (ModelMutex* mutex : held_) mutex->set_refusing(true);
}

Busy::~Busy() {
  for (ModelMutex* mutex : held_) mutex->set_refusing(false);
}

void wrap_model_waits(void (*around)(FunctionRef<void()> wait)) { around_waits = around; }

}  // namespace tensorgraft
