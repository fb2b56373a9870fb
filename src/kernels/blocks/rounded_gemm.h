#pragma once

#include <cstdint>
#include <span>

#include "core/activation.h"
#include "core/threads/threads.h"
#include "kernels/blocks/code_matrix.h"

namespace tensorgraft {

/// activation(a * weight + bias)
struct CodeLayer {
  CodeMatrix weight;
  Activation activation;
};

/// out = layer * gate + residual, all dense. The gate, which has as many columns, and the residual may be
/// null.
struct RoundedProduct {
  const CodeLayer* layer = nullptr;
  const CodeLayer* gate = nullptr;
  const float* residual = nullptr;
  float* out = nullptr;
};

/// Rounds the rows of `a` to 8 bits once, and works out all the products in one parallel loop. Their weights
/// have one depth and one group size. A row's result does not depend, in any bit, on the other rows or on the
/// threads. A row that cannot be rounded is multiplied in float32. Uses `thread_scratch`.
void rounded_gemm(const float* a, int64_t a_stride, int64_t rows, std::span<const RoundedProduct> products,
                  const Threads& threads = Threads());

}  // namespace tensorgraft
