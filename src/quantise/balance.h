#pragma once

// One scale serves all the channels of an activation, so a few large channels leave the others few codes.
// Multiplying each channel by a factor, and dividing its weights by the same, moves those outliers into the
// weights, which have a scale for each output (Xiao et al., "SmoothQuant").

#include <span>
#include <vector>

#include "quantise/layers.h"
#include "quantise/ranges.h"

namespace tensorgraft::quantise {

/// A positive factor for each channel of the value that these layers read. There are none if they would not
/// be worth their cost.
std::vector<float> balancing_factors(std::span<const Layer* const> readers,
                                     const ChannelStatistics& statistics, const Threads& threads);

/// Removes a Mul by such factors if the nodes before it can apply them for nothing.
void fold_factors(Node& mul, bool is_image);

}  // namespace tensorgraft::quantise
