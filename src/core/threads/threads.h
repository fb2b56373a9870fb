#pragma once

#include <cstdint>

#include "core/function_ref.h"

namespace tensorgraft {

/// The CPUs that the process may use, by its affinity mask and its cgroup quota.
int available_cpus();

/// A share of the process's one thread pool. The caller works too, so a loop always makes progress, even
/// when it is nested in another or the workers are busy. A task's exception is thrown to the caller.
class Threads {
 public:
  explicit Threads(int count = 1) : count_(count) {}

  int count() const { return count_; }

  /// Calls `task(i)` for each i below `tasks`. Each thread starts on its own contiguous part, so that
  /// successive loops over the same data find it in the same core's cache, and then helps the others.
  void for_each(int64_t tasks, FunctionRef<void(int64_t)> task) const;

  /// Calls `task(begin, end)` on ranges that cover [0, size). `cost` is the rough work of one item, in
  /// simple operations on one element; a loop too small to repay waking a thread runs on the caller.
  void for_ranges(int64_t size, int64_t cost, FunctionRef<void(int64_t, int64_t)> task) const;

 private:
  int count_;
};

}  // namespace tensorgraft
