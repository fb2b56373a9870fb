#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace tensorgraft {

/// The probability of each token.
using Distribution = std::vector<float>;

/// The softmax at a temperature above 0, kept to the fewest likeliest tokens whose sum reaches `top_p`.
Distribution distribution_of(std::span<const float> logits, double temperature, double top_p);

/// `uniform` is in [0, 1). The weights need not sum to 1. Returns -1 if they are all 0.
int64_t draw(std::span<const float> weights, double uniform);

/// Rejection sampling: given a proposal drawn from `draft`, returns a token that follows `target` exactly,
/// and is the proposal as often as can be. The two uniform numbers must be independent of it and of each
/// other.
int64_t accept_or_redraw(int64_t proposal, const Distribution& draft, const Distribution& target,
                         double for_accepting, double for_redrawing);

}  // namespace tensorgraft
