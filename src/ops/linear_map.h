#pragma once

#include <memory>

#include "kernels/gemm.h"
#include "ops/matrix_product.h"

namespace tensorgraft {

/// The right operand of one or more products, for operators that have no tuned step of their own. Floats go
/// through the tuned GEMM and doubles through the plain product.
template <class T>
class LinearMap {
 public:
  /// `sizes.rows` counts the rows of all the products to come, and decides whether packing will pay. The
  /// matrix must outlive the map.
  LinearMap(ProductSizes sizes, StridedMatrix<T> matrix, const Threads& threads);

  /// `y = x matrix`. The rows of `x` are dense.
  void apply(const T* x, int64_t rows, T* y, int64_t y_stride) const;

 private:
  int64_t columns_;
  int64_t depth_;
  StridedMatrix<T> matrix_;
  Threads threads_;
  std::shared_ptr<std::byte> memory_;
  PackedMatrix packed_;
};

}  // namespace tensorgraft
