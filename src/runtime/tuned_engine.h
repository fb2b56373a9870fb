#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "runtime/plan.h"

namespace tensorgraft {

/// A graph and its bodies, rewritten and lowered. Any number of threads may run it at once.
class TunedEngine {
 public:
  /// Rewrites `main` in place, and refers to it from then on.
  TunedEngine(Block& main, Threads threads);

  std::vector<Datum> run(std::vector<Datum> arguments, const std::function<bool()>& interrupted);

 private:
  class Run;

  /// The memory for one run's intermediate values. A body runs between the segments of the block that
  /// holds it, so they all share it.
  struct Arena {
    std::shared_ptr<std::byte> memory;
    size_t bytes = 0;
  };

  void lower(Block& block);

  const Block* main_;
  Threads threads_;
  WeightStore store_;
  std::unordered_map<const Block*, Plan> plans_;
  std::mutex mutex_;
  std::vector<Arena> idle_arenas_;
};

}  // namespace tensorgraft
