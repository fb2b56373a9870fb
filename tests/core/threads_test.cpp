#include "core/threads/threads.h"

#include <gtest/gtest.h>

#include <atomic>
#include <stdexcept>
#include <vector>

namespace tensorgraft {
namespace {

TEST(Threads, RunEachTaskOnceEvenWhenNested) {
  const Threads threads(4);
  std::vector<std::atomic<int>> calls(700);
  for (int round = 0; round < 20; ++round) {
    threads.for_each(
        7, [&](int64_t outer) { threads.for_each(100, [&](int64_t i) { ++calls[outer * 100 + i]; }); });
  }
  for (const std::atomic<int>& count : calls) ASSERT_EQ(count, 20);
}

TEST(Threads, PassAnExceptionOnAndStayUsable) {
  const Threads threads(3);
  const auto fail_late = [](int64_t i) {
    if (i == 40) throw std::runtime_error("late");
  };
  EXPECT_THROW(threads.for_each(50, fail_late), std::runtime_error);
  std::atomic<int64_t> covered = 0;
  threads.for_ranges(100001, 100, [&](int64_t begin, int64_t end) { covered += end - begin; });
  EXPECT_EQ(covered, 100001);
}

}  // namespace
}  // namespace tensorgraft
