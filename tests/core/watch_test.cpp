#include "core/threads/watch.h"

#include <gtest/gtest.h>

#include <atomic>
#include <thread>

#include "core/threads/threads.h"
#include "tensorgraft/limit_error.h"

namespace tensorgraft {
namespace {

[[noreturn]] void work_until_stopped() {
  while (true) pace(1);
}

TEST(Watch, AWorkerHearsOfAnInterruptionWhileTheCallerWaitsForIt) {
  const std::thread::id caller = std::this_thread::get_id();
  std::atomic<bool> is_worker_busy = false;
  std::atomic<bool> is_caller_done = false;
  const std::function<bool()> interrupted = [&] {
    EXPECT_EQ(std::this_thread::get_id(), caller);
    return is_caller_done.load();
  };
  const auto task = [&](int64_t) {
    if (std::this_thread::get_id() != caller) {
      is_worker_busy = true;
      work_until_stopped();
    }
    while (!is_worker_busy) std::this_thread::yield();
    is_caller_done = true;
  };
  const Watch watch(interrupted);
  EXPECT_THROW(Threads(2).for_each(2, task), Error);
}

TEST(Watch, GoesOnThrowingThoughAskedOnlyOnce) {
  int calls = 0;
  const std::function<bool()> interrupted = [&] { return ++calls == 1; };
  const Watch watch(interrupted);
  EXPECT_THROW(Watch::check(), Error);
  EXPECT_THROW(work_until_stopped(), Error);
  EXPECT_EQ(calls, 1);
}

TEST(Watch, AnOuterOneHoldsAndEndsWithItsScope) {
  const std::function<bool()> never;
  {
    const Watch outer(never, Watch::Seconds(0.001));
    const Watch inner(never, Watch::Seconds(1e6));
    EXPECT_THROW(work_until_stopped(), LimitError);
  }
  EXPECT_EQ(Watch::current(), nullptr);
}

}  // namespace
}  // namespace tensorgraft
