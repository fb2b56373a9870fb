#pragma once

#include <bit>
#include <cstdint>
#include <limits>
#include <optional>
#include <type_traits>
#include <vector>

#include "ops/ml/forest.h"

namespace tensorgraft {

/// Trees laid out so that every step of a walk is the same few instructions, without a branch. Features of
/// type `T` become integer keys of the same order, and every test becomes one or more of "is the key over a
/// limit?".
template <class T>
struct PackedForest {
  using Key = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;

  /// The walks that go on together. A step waits for two loads in turn, some twelve cycles, and eight walks
  /// fill that time while their positions still fit in registers.
  static constexpr int kWalks = 8;
  /// No number has the key 0 or this one, so they serve for a missing feature.
  static constexpr Key kTop = std::numeric_limits<Key>::max();

  /// Neighbouring numbers have neighbouring keys, and both zeros have the same.
  static Key key_of(T x) {
    constexpr Key kSign = kTop / 2 + 1;
    const Key bits = std::bit_cast<Key>(x);
    const Key flip = Key{0} - bits / kSign;
    return (((bits & ~kSign) ^ flip) - flip) + kSign;
  }

  /// A feature as some tests read it.
  struct Column {
    int64_t feature;
    Key if_missing;
  };

  /// A leaf has the limit `kTop`, and is its own `next`.
  struct Node {
    Key limit = kTop;
    uint32_t key = 0;    ///< The column times `kWalks`.
    uint32_t next = 0;   ///< For a key up to the limit. The node for a higher one follows it.
    uint32_t votes = 0;  ///< The first of a leaf's.
  };

  /// A leaf that has none of its own has one for a spare target, after the real ones.
  struct Vote {
    double weight;
    uint32_t target;
    bool is_last;
  };

  struct Tree {
    uint32_t root;
    uint32_t depth;
  };

  /// Nothing for a forest with a cycle, and for others that are best left to the reference kernel.
  static std::optional<PackedForest> pack(const Forest& forest);

  std::vector<Column> columns;
  std::vector<Node> nodes;
  std::vector<Vote> votes;
  /// Made up to a multiple of `kWalks` with trees that have no votes.
  std::vector<Tree> trees;
  size_t real_trees = 0;
  int64_t least_features = 0;
  /// The sum of the trees' depths.
  int64_t steps = 0;
};

}  // namespace tensorgraft
