#pragma once

#include <vector>

#include "tensorgraft/compare.h"

namespace tensorgraft {

/// Pairs the weights of two models, at every depth, by their elements or those of their transpose.
std::vector<WeightMatch> match_weights(const Graph& reference, const Graph& candidate);

}  // namespace tensorgraft
