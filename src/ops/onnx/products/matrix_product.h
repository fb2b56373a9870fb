#pragma once

#include "core/threads/threads.h"
#include "ir/type.h"

namespace tensorgraft {

/// The shape of NumPy's `a @ b`. Throws an Error if they do not fit, and Undetermined if a rank is unknown.
Dims matmul_shape(const Type& a, const Type& b);

/// A matrix in memory; the strides are in elements.
template <class T>
struct StridedMatrix {
  const T* data;
  int64_t row_stride;
  int64_t column_stride = 1;

  const T& operator()(int64_t row, int64_t column) const {
    return data[row * row_stride + column * column_stride];
  }
  /// The part whose first element is this one.
  StridedMatrix from(int64_t row, int64_t column) const {
    return {data + row * row_stride + column * column_stride, row_stride, column_stride};
  }
};

struct ProductSizes {
  int64_t rows, columns, depth;
};

/// `c += a b`, for float, double and uint64_t. It shares nothing with the tuned GEMM, which is checked
/// against it.
template <class T>
void add_product(ProductSizes sizes, StridedMatrix<T> a, StridedMatrix<T> b, T* c, int64_t c_row_stride,
                 const Threads& threads = Threads());

}  // namespace tensorgraft
