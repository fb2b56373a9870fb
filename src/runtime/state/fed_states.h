#pragma once

#include <string>
#include <vector>

#include "runtime/placement.h"

namespace tensorgraft {

/// An input [rows, heads, length, size] that comes from a caller's cache, and the output that extends it.
/// Without an output it is a source: the model only reads it, as it does the keys of cross-attention.
struct StatePorts {
  std::string input;
  std::string output;
  /// Whether the model puts each row's new entries right after the row's own, and not after `past` of them.
  bool closes_gaps = false;

  bool operator==(const StatePorts& other) const = default;
};

/// How a compiled graph takes its caller's cache.
struct FedStates {
  static constexpr int kAxis = 2;

  struct Feed {
    size_t input;
    size_t output = 0;  ///< A source has none.
    /// Whether the graph has an input for its pool. Its output is then only a shape.
    bool takes_pool = false;
    const MemorySpace* memory = &MemorySpace::host();  ///< Where it must lie.
  };

  /// The feeds that have the same rows, lengths and pieces.
  struct Group {
    std::vector<Feed> feeds;
    /// Whether the rows may lie in short pieces, as nothing needs them as an array.
    bool takes_pieces = false;
  };

  FedStates() = default;
  /// Finds the ports. Nothing is yet in place.
  FedStates(const Block& main, const std::vector<StatePorts>& ports);

  /// Has a graph that is ready for lowering append in place wherever it can. If only attention reads a group,
  /// each such node gets the pool and the table of its keys, and of its values, after its own inputs.
  ///
  /// The graph gains int64 inputs: where each row's new entries start [rows], and the length of `present`
  /// [1]. Then come, for the growing group and for the sources if there are any, the table, the end of each
  /// row's entries [rows, 1, 1, 1], and the pools. A table [rows, 1, 1, pieces + 1] lists each row's pieces,
  /// and then its length.
  void open(Block& main, const Placement& placement);

  bool is_open = false;
  Group growing;
  Group sources;
};

}  // namespace tensorgraft
