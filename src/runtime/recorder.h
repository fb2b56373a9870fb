#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace tensorgraft {

class Node;

/// The work that a task stands for.
struct Cost {
  int64_t flops = 0;  ///< Two for each multiply-add of a product or convolution; other work is not counted.
  int64_t bytes = 0;  ///< Of the inputs, weights and outputs.
};

/// Collects the time of each task of a run, for the profiler.
struct Recorder {
  using Clock = std::chrono::steady_clock;

  struct Event {
    const Node* node;  ///< Null for the time spent binding.
    Clock::time_point start;
    Clock::time_point end;
    Cost cost;
  };

  void add(const Node* node, Clock::time_point start, Cost cost = {}) {
    events.push_back({node, start, Clock::now(), cost});
  }

  std::vector<Event> events;
  size_t arena_bytes = 0;
};

}  // namespace tensorgraft
