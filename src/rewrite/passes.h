#pragma once

#include "ir/block.h"

namespace tensorgraft {

/// Rewrites a Session's private copy of the graph for the tuned engine, and leaves every type inferred.
/// Functions must be inlined, the inputs' types set, unfed defaults frozen and the outputs chosen.
void prepare_for_tuned_engine(Block& main);

}  // namespace tensorgraft
