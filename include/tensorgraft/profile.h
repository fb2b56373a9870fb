#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace tensorgraft {

/// Where the time of one run went.
struct Profile {
  /// A step's totals. One in a Loop's body runs many times.
  struct Step {
    std::string name;  ///< The path of its node.
    /// Its operator after fusion, "(binding)" for fitting steps to new sizes, or "(transfer)" for copying the
    /// node's operands or results between memories.
    std::string type;
    std::vector<std::string> nodes;  ///< The model's nodes whose work it does.
    double seconds = 0;
    int64_t flops = 0;           ///< Of matrix products and convolutions, counted as they are written.
    int64_t bytes = 0;           ///< Of its inputs, weights and outputs.
    std::string device = "cpu";  ///< Where it ran.
    int64_t weight_bytes = 0;    ///< The part of `bytes` that is constant.
    /// In which the CPU multiplied: "float32", "bfloat16" or "int8". Empty on a GPU, and without `flops`.
    std::string precision{};
    bool is_reference = false;  ///< Whether it has no tuned kernel, and ran its plain one on the host.
  };

  /// One stretch of a step's work. Times are in seconds from the start of the run.
  struct Event {
    size_t step = 0;
    double start = 0;
    double seconds = 0;
  };

  double seconds = 0;
  std::vector<Step> steps;  ///< In the order in which they first ran.
  std::vector<Event> events;
  size_t weight_bytes = 0;  ///< Of the packed weights.
  size_t arena_bytes = 0;   ///< Of the intermediate values.
  std::string model{};      ///< The path that the Session was made from; empty if it was given a Graph.
};

}  // namespace tensorgraft
