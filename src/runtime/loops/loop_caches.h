#pragma once

#include <vector>

#include "ir/block.h"

namespace tensorgraft {

/// A carried value that grows by the same amount at each trip, and that nothing but attention reads. The body
/// sees all its memory, spare room included, so no size changes until that is full.
struct LoopCache {
  int state;  ///< Its number among the carried values.
  int axis;
  int64_t added;  ///< Its growth along the axis in a trip.
  Node* concat;
  /// Constants of the body that stand for the lengths before and after the Concat, which the run supplies.
  Value* start;
  Value* end;
};

/// Finds the caches of a Loop's body whose types are inferred, has them append in place, and has
/// attention stop at their ends. Any other block has none.
std::vector<LoopCache> open_caches(Block& body);

/// Where a Loop's body slices off what the last trip appended to a carried value, as a decoder does its last
/// token, that piece becomes a carried value itself. Returns whether any did; their types are yet to be
/// inferred.
bool carry_last_pieces(Block& main);

}  // namespace tensorgraft
