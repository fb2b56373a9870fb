#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace tensorgraft {

class Backend;
class Node;

/// The work that a task stands for.
struct Cost {
  int64_t flops = 0;  ///< Two for each multiply-add of a product or convolution; other work is not counted.
  int64_t bytes = 0;  ///< Of the inputs, weights and outputs.
  int64_t weight_bytes = 0;
  bool is_narrow = false;     ///< Whether the step rounds its factors to 16 bits.
  bool is_reference = false;  ///< Whether the reference kernel does the work.
};

/// Collects the time of each task of a run, for the profiler.
struct Recorder {
  using Clock = std::chrono::steady_clock;

  struct Event {
    const Node* node;                  ///< Null for the time spent binding.
    const Backend* backend = nullptr;  ///< Null for the runtime's own work.
    bool is_transfer = false;  ///< Whether it brought the node's operands or results from another memory.
    Cost cost;
    Clock::time_point start;
    Clock::time_point end;
  };

  void add(Event event, Clock::time_point start) {
    event.start = start;
    event.end = Clock::now();
    events.push_back(event);
  }

  std::vector<Event> events;
  size_t arena_bytes = 0;
};

}  // namespace tensorgraft
