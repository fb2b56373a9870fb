#pragma once

#include <vector>

#include "tensorgraft/compare.h"

namespace tensorgraft {

struct SeededCase {
  Feeds feeds;
  /// The same with masks that hide nothing, in case what was taken for a mask is not. Empty if there are
  /// none.
  Feeds unmasked;
  /// Whether a size was made up, so that the model has a right to refuse it.
  bool is_guessed = false;
};

/// The given feeds, completed by seeded ones, at several sizes of each dimension that they leave open.
std::vector<SeededCase> seeded_cases(const Graph& graph, const CompareOptions& options);

}  // namespace tensorgraft
