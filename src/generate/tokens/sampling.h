#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "tensorgraft/generate.h"

namespace tensorgraft {

/// The probability of each token.
using Distribution = std::vector<float>;

/// The first of the largest. Throws unless there is one, and it is finite, and none is NaN.
int64_t likeliest(std::span<const float> logits);

/// The softmax at the options' temperature, which is above 0, kept to what top_k, top_p and min_p allow.
Distribution distribution_of(std::span<const float> logits, const GenerateOptions& options);

/// The logarithm of the sum of the exponentials.
double log_sum(std::span<const float> logits);

TokenLogprobs logprobs_of(std::span<const float> logits, int64_t chosen, const GenerateOptions& options);

/// `uniform` is in [0, 1). The weights need not sum to 1. Returns -1 if they are all 0.
int64_t draw(std::span<const float> weights, double uniform);

/// Rejection sampling: given a proposal drawn from `draft`, returns a token that follows `target` exactly,
/// and is the proposal as often as can be. The two uniform numbers must be independent of it and of each
/// other.
int64_t accept_or_redraw(int64_t proposal, const Distribution& draft, const Distribution& target,
                         double for_accepting, double for_redrawing);

}  // namespace tensorgraft
