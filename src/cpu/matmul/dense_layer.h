#pragma once

#include "cpu/lowering.h"
#include "kernels/gemm/gemm.h"

namespace tensorgraft {

/// An input read as a matrix whose rows are its last axis.
struct Rows {
  Place place;
  int64_t stride = 0;
};

Rows rows_of(Binder& b, size_t input);

/// What lowering keeps of a Dense, or of a MatMul, whose weight is a constant float32 matrix.
struct DenseLayer {
  /// Packs the weight, and takes it.
  explicit DenseLayer(Lowering& l);

  SiblingProduct product(float* out, const float* bias, const float* residual = nullptr,
                         int64_t residual_stride = 0) const {
    return {&weight,  out,        weight.columns(), {scale, bias, residual, residual_stride, activation},
            is_gated, skips_zeros};
  }

  PackedMatrix weight;
  Activation activation;
  float scale = 1;
  bool is_gated = false;
  bool skips_zeros = false;
};

}  // namespace tensorgraft
