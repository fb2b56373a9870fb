#pragma once

#include <functional>

#include "core/activation.h"
#include "ops/onnx/products/matrix_product.h"

namespace tensorgraft {

/// Writes `y = x matrix` for some rows. Those of `x` are dense.
template <class T>
using LinearMap = std::function<void(const T* x, int64_t rows, T* y, int64_t y_stride)>;

/// The sums of (a - a_zero) (b - b_zero) for dense matrices of int8 or uint8. They wrap as int32.
struct ByteProduct {
  ProductSizes sizes;
  const uint8_t* a;
  bool is_a_signed;
  const uint8_t* a_zeros;  ///< Null for none.
  bool has_zero_per_row;
  const uint8_t* b;
  bool is_b_signed;
  uint8_t b_zero;
  int32_t* sums;
  int64_t sums_stride;
};

/// The inner loops of operators that have no tuned step, such as LSTM. These are plain ones, with which the
/// reference engine can judge the faster ones that the tuned engine lends in their place.
class Routines {
 public:
  virtual ~Routines() = default;

  /// `sizes.rows` counts the rows of all the products to come, and decides whether rearranging the matrix
  /// will pay. The matrix must outlive the map.
  virtual LinearMap<float> linear_map(ProductSizes sizes, StridedMatrix<float> matrix,
                                      const Threads& threads) const;
  LinearMap<double> linear_map(ProductSizes sizes, StridedMatrix<double> matrix,
                               const Threads& threads) const;

  virtual void multiply(const ByteProduct& product, const Threads& threads) const;

  /// Each works in place.
  virtual void activate(const Activation& activation, float* values, int64_t count) const;
  void activate(const Activation& activation, double* values, int64_t count) const;
};

}  // namespace tensorgraft
