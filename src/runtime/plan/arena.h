#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <vector>

#include "core/memory/budget.h"
#include "core/memory/memory_space.h"

namespace tensorgraft {

/// The memory for one run's intermediate values, kept for the next run: an arena in each memory space. A body
/// runs between the segments of the block that holds it, so they all share it.
class Arenas {
 public:
  /// At least so many bytes. What that arena held is lost.
  std::byte* reserve(const MemorySpace& space, size_t bytes);

  /// Stops counting against the run's Budget until the next `reserve`.
  void uncharge();

  /// The most that the current run has asked for.
  size_t bytes_used() const;

  /// Gives an arena's memory back once several runs in a row have needed only a small part of it.
  void end_run();

  bool are_large() const;

 private:
  struct Arena {
    const MemorySpace* space;
    std::shared_ptr<std::byte> memory;
    size_t capacity = 0;
    size_t used = 0;
    std::optional<Charge> charge;
    int small_runs = 0;
  };

  std::vector<Arena> arenas_;
};

/// Arenas between their runs. One that only a burst of concurrent runs needed is freed in time.
class IdleArenas {
 public:
  Arenas take();
  void put_back(Arenas arenas);

 private:
  struct Idle {
    Arenas arenas;
    size_t since;  ///< The count of runs when it was put back.
  };

  std::vector<Idle> idle_;  ///< The most recently used comes last.
  size_t runs_ = 0;
};

}  // namespace tensorgraft
