#pragma once

#include <cmath>
#include <cstdint>

#include "core/activation.h"

namespace tensorgraft {

/// What becomes of a sum of products while it is still in registers:
/// activation(scale * sum + bias[column] + residual[row, column]).
struct Epilogue {
  float scale = 1;
  const float* bias = nullptr;
  const float* residual = nullptr;
  int64_t residual_stride = 0;
  Activation activation;

  /// The epilogue of the part of the result that starts at this row and column.
  Epilogue at(int64_t row, int64_t column) const {
    Epilogue part = *this;
    if (bias != nullptr) part.bias += column;
    if (residual != nullptr) part.residual += row * residual_stride + column;
    return part;
  }

  /// Relu and Clip are cheap enough to apply in registers. Any other activation follows on the stored tile.
  bool clamps() const {
    return activation.kind == Activation::Kind::kRelu || activation.kind == Activation::Kind::kClip;
  }
  float low() const { return activation.kind == Activation::Kind::kClip ? activation.alpha : 0; }
  float high() const { return activation.kind == Activation::Kind::kClip ? activation.beta : INFINITY; }
};

}  // namespace tensorgraft
