#pragma once

#include <span>
#include <unordered_set>

#include "ir/block.h"
#include "verify/compare_sides.h"

namespace tensorgraft {

/// The values of the block whose elements, and not only whose shapes, depend on the elements of `inputs`.
std::unordered_set<const Value*> values_reached(const Block& block, const Values& inputs);

/// The first node of `freed` behind this output whose result for the batch is not that of its namesake in
/// `fixed` for the rows; null if there is none. Only values in `varying`, which are of `freed`, are looked
/// at. Both graphs are inferred, and all is run once more on their engines.
const Node* first_node_that_differs(const Side& fixed, std::span<const Feeds> rows, const Side& freed,
                                    const Feeds& batch, const std::unordered_set<const Value*>& varying,
                                    size_t output);

}  // namespace tensorgraft
