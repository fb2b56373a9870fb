#pragma once

// One scale serves all the channels of an activation, so a few large channels leave the others few codes.
// Multiplying each channel by a factor, and dividing its weights by the same, moves those outliers into the
// weights, which have a scale for each output (Xiao et al., "SmoothQuant").

#include <span>
#include <vector>

#include "quantise/layers.h"
#include "quantise/ranges.h"

namespace tensorgraft::quantise {

struct Balance {
  /// A positive one for each channel. There are none if they would not be worth their cost.
  std::vector<float> factors;
  /// How many times wider than the samples' the range should then be, to take in other inputs too.
  double margin = 1;
};

/// For the value that these layers read.
Balance balance_channels(std::span<const Layer* const> readers, const ChannelStatistics& statistics,
                         const Threads& threads);

}  // namespace tensorgraft::quantise
