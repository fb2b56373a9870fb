#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <vector>

#include "core/budget.h"

namespace tensorgraft {

/// The memory for one run's intermediate values, kept for the next run. A body runs between the segments
/// of the block that holds it, so they all share it.
class Arena {
 public:
  /// At least so many bytes. What they held is lost.
  std::byte* reserve(size_t bytes);

  /// Stops counting against the run's Budget until the next `reserve`.
  void uncharge() { charge_.reset(); }

  /// The most that the current run has asked for.
  size_t bytes_used() const { return used_; }

  /// Gives the memory back once several runs in a row have needed only a small part of it.
  void end_run();

  size_t capacity() const { return capacity_; }

 private:
  std::shared_ptr<std::byte> memory_;
  size_t capacity_ = 0;
  size_t used_ = 0;
  std::optional<Charge> charge_;
  int small_runs_ = 0;
};

/// Arenas between their runs. One that only a burst of concurrent runs needed is freed in time.
class IdleArenas {
 public:
  Arena take();
  void put_back(Arena arena);

 private:
  struct Idle {
    Arena arena;
    size_t since;  ///< The count of runs when it was put back.
  };

  std::vector<Idle> idle_;  ///< The most recently used comes last.
  size_t runs_ = 0;
};

}  // namespace tensorgraft
