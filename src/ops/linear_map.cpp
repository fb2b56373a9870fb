#include "ops/linear_map.h"

#include <algorithm>

#include "core/memory.h"
#include "core/work_limit.h"
#include "kernels/row_math.h"

namespace tensorgraft {

template <class T>
LinearMap<T>::LinearMap(ProductSizes sizes, StridedMatrix<T> matrix, const Threads& threads)
    : columns_(sizes.columns), depth_(sizes.depth), matrix_(matrix), threads_(threads) {
  // Packing costs about as much as this many products of one row with the matrix as it lies.
  constexpr int64_t kLeastRows = 8;
  if (!std::is_same_v<T, float> || sizes.rows < kLeastRows || columns_ == 0 || depth_ == 0) return;
  memory_ = allocate(PackedMatrix::floats_needed(depth_, columns_) * sizeof(float));
  packed_ = PackedMatrix({matrix.data, depth_, columns_, matrix.row_stride, matrix.column_stride},
                         reinterpret_cast<float*>(memory_.get()), threads);
}

template <class T>
void LinearMap<T>::apply(const T* x, int64_t rows, T* y, int64_t y_stride) const {
  announce_work(static_cast<double>(rows) * (static_cast<double>(columns_ * depth_) / 4 + 64));
  if constexpr (std::is_same_v<T, float>) {
    if (memory_) return gemm(x, depth_, rows, packed_, y, y_stride, {}, threads_);
    if (depth_ > 0 && matrix_.row_stride != 1) {
      const MatrixView view{matrix_.data, depth_, columns_, matrix_.row_stride, matrix_.column_stride};
      return gemm(x, depth_, rows, view, y, y_stride, {}, threads_);
    }
    if (depth_ > 0) {
      return threads_.for_ranges(columns_, rows * depth_ / 4, [&](int64_t begin, int64_t end) {
        for (int64_t row = 0; row < rows; ++row) {
          dot_rows(x + row * depth_, &matrix_(0, begin), end - begin, depth_, matrix_.column_stride, 1,
                   y + row * y_stride + begin);
        }
      });
    }
  }
  for (int64_t row = 0; row < rows; ++row) std::fill_n(y + row * y_stride, columns_, T{});
  add_product<T>({rows, columns_, depth_}, {x, depth_}, matrix_, y, y_stride, threads_);
}

template class LinearMap<float>;
template class LinearMap<double>;

}  // namespace tensorgraft
