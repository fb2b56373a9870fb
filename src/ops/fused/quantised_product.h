#pragma once

#include <cstddef>

#include "ops/fused/group.h"

namespace tensorgraft {

/// The inputs of QuantisedDense and QuantisedConv. The first four are those of MatMulInteger and ConvInteger.
/// Each scale from `kRoundingScale` to `kResultScale` is followed by its zero point.
struct QuantisedProduct {
  enum Input : size_t {
    kX,
    kWeight,
    kXZero,
    kWeightZero,
    kScale,
    kBias,      ///< An int32 bias is added to the sums, and a float32 one after the scale.
    kResidual,  ///< Of the result's shape. That of a QuantisedDense may instead be one row.
    kRoundingScale,
    kResidualScale = kRoundingScale + 2,
    kResultScale = kResidualScale + 2,
    kRowScale = kResultScale + 2,  ///< Only a QuantisedDense has one. It comes before a float32 bias.
    kFactor,                       ///< One for each column, after the activation.
    kTable,                        ///< As that of a QuantisedLookup, for the result's codes.
    kInputs,
  };
};

}  // namespace tensorgraft
