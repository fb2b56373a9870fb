#pragma once

#include <string>
#include <vector>

#include "runtime/placement.h"

namespace tensorgraft {

/// An input [rows, heads, length, size] that comes from a caller's State, and the output that extends it.
struct StatePorts {
  std::string input;
  std::string output;

  bool operator==(const StatePorts& other) const = default;
};

/// How a compiled graph takes its caller's States.
struct FedStates {
  static constexpr int kAxis = 2;

  struct Feed {
    size_t input;
    size_t output;
    /// If so, the graph has two more inputs, for the pool and the table, and the output is only its shape.
    bool is_in_place = false;
    const MemorySpace* memory = &MemorySpace::host();  ///< Where the State must lie.
  };

  FedStates() = default;
  /// Finds the ports. Nothing is yet in place.
  FedStates(const Block& main, const std::vector<StatePorts>& ports);

  /// Has a graph that is ready for lowering append in place wherever it can. If only attention reads the
  /// States, each such node gets the pool and the table of its keys, and of its values, after its own inputs.
  void open(Block& main, const Placement& placement);

  std::vector<Feed> feeds;
  /// Whether the rows may lie in short pieces, as nothing needs them as an array.
  bool takes_pieces = false;
};

}  // namespace tensorgraft
