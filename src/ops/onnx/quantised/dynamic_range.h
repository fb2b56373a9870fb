#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

namespace tensorgraft {

/// The scale and zero point with which DynamicQuantizeLinear maps a range of floats onto uint8.
struct DynamicRange {
  /// The range includes zero.
  DynamicRange(float lowest, float highest)
      : scale(highest == lowest ? 1 : (highest - lowest) / 255),
        // In this order, the NaN that an infinite range gives becomes 0.
        zero_point(static_cast<uint8_t>(std::nearbyint(std::min(255.F, std::max(0.F, -lowest / scale))))) {}

  float scale;
  uint8_t zero_point;
};

}  // namespace tensorgraft
