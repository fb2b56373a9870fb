#include "ops/routines.h"

#include <algorithm>
#include <vector>

#include "core/arrays/strided_copy.h"
#include "core/arrays/vector_loop.h"
#include "core/threads/watch.h"
#include "core/threads/work_limit.h"

namespace tensorgraft {
namespace {

template <class T>
LinearMap<T> plain_map(ProductSizes sizes, StridedMatrix<T> matrix, const Threads& threads) {
  // A product of few rows is vectorised only along rows of the matrix that are contiguous.
  Tensor dense;
  if (sizes.rows > 1 && matrix.column_stride != 1) {
    dense = Tensor(dtype_of<T>(), {sizes.depth, sizes.columns});
    StridedCopy(dense.dtype(), dense.shape(), Ints{matrix.row_stride, matrix.column_stride},
                Ints{sizes.columns, 1})(reinterpret_cast<const std::byte*>(matrix.data), dense.bytes(),
                                        threads);
    matrix = {dense.data<T>().data(), sizes.columns};
  }
  return [sizes, matrix, threads, owner = dense.owner()](const T* x, int64_t rows, T* y, int64_t y_stride) {
    // Even an empty product takes time, and a recurrence may ask for any number of them.
    announce_work(64 * static_cast<double>(rows));
    for (int64_t row = 0; row < rows; ++row) std::fill_n(y + row * y_stride, sizes.columns, T{});
    add_product<T>({rows, sizes.columns, sizes.depth}, {x, sizes.depth}, matrix, y, y_stride, threads);
  };
}

int16_t centred(uint8_t code, uint8_t zero, bool is_signed) {
  return static_cast<int16_t>(is_signed ? static_cast<int8_t>(code) - static_cast<int8_t>(zero)
                                        : code - zero);
}

}  // namespace

LinearMap<float> Routines::linear_map(ProductSizes sizes, StridedMatrix<float> matrix,
                                      const Threads& threads) const {
  return plain_map(sizes, matrix, threads);
}

LinearMap<double> Routines::linear_map(ProductSizes sizes, StridedMatrix<double> matrix,
                                       const Threads& threads) const {
  return plain_map(sizes, matrix, threads);
}

void Routines::multiply(const ByteProduct& p, const Threads& threads) const {
  const int64_t columns = p.sizes.columns;
  const int64_t depth = p.sizes.depth;
  std::vector<int16_t> b(depth * columns);
  paced_loop(std::ssize(b), [&](int64_t i) { b[i] = centred(p.b[i], p.b_zero, p.is_b_signed); });
  threads.for_ranges(p.sizes.rows, depth * columns / 4 + 1, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      const uint8_t zero = p.a_zeros != nullptr ? p.a_zeros[p.has_zero_per_row ? row : 0] : 0;
      auto* sums = reinterpret_cast<uint32_t*>(p.sums + row * p.sums_stride);
      std::fill_n(sums, columns, 0);
      for (int64_t k = 0; k < depth; ++k) {
        vector_loop(columns, [sums, factor = centred(p.a[row * depth + k], zero, p.is_a_signed),
                              line = &b[k * columns]](int64_t j) { sums[j] += factor * line[j]; });
      }
    }
  });
}

void Routines::activate(const Activation& activation, float* values, int64_t count) const {
  paced_loop(count, [&](int64_t i) { values[i] = static_cast<float>(activation(values[i])); });
}

void Routines::activate(const Activation& activation, double* values, int64_t count) const {
  paced_loop(count, [&](int64_t i) { values[i] = activation(values[i]); });
}

}  // namespace tensorgraft
