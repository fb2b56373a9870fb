#include "ops/onnx/products/matrix_product.h"

#include <algorithm>
#include <vector>

#include "core/arrays/vector_loop.h"
#include "core/fail.h"
#include "core/threads/watch.h"

namespace tensorgraft {
namespace {

// A tile of float sums fills eight of the sixteen 128-bit registers that every target has.
constexpr int kTileRows = 4;
constexpr int kTileColumns = 8;
// A panel of B then stays in the first cache, and a block of A in the second.
constexpr int64_t kBlockDepth = 256;
constexpr int64_t kBlockRows = 256;
constexpr int64_t kBlockColumns = 128;

template <class T>
void add_tile(ProductSizes sizes, StridedMatrix<T> a, const T* panel, T* c, int64_t c_row_stride) {
  const T* rows[kTileRows];
  for (int i = 0; i < kTileRows; ++i) rows[i] = &a(std::min<int64_t>(i, sizes.rows - 1), 0);
  T sums[kTileRows][kTileColumns] = {};
  for (int64_t k = 0; k < sizes.depth; ++k) {
#pragma GCC unroll 4
    for (int i = 0; i < kTileRows; ++i) {
      const T factor = rows[i][k * a.column_stride];
#pragma GCC unroll 2
      for (int j = 0; j < kTileColumns; ++j) sums[i][j] += factor * panel[k * kTileColumns + j];
    }
  }
  for (int64_t i = 0; i < std::min<int64_t>(kTileRows, sizes.rows); ++i) {
    for (int64_t j = 0; j < sizes.columns; ++j) c[i * c_row_stride + j] += sums[i][j];
  }
}

template <class T>
void add_block(ProductSizes sizes, StridedMatrix<T> a, StridedMatrix<T> b, T* c, int64_t c_row_stride) {
  if (sizes.rows < kTileRows && b.column_stride == 1) {
    for (int64_t i = 0; i < sizes.rows; ++i) {
      T sums[kBlockColumns] = {};
      for (int64_t k = 0; k < sizes.depth; ++k) {
        vector_loop(sizes.columns,
                    [&, factor = a(i, k), row = &b(k, 0)](int64_t j) { sums[j] += factor * row[j]; });
      }
      for (int64_t j = 0; j < sizes.columns; ++j) c[i * c_row_stride + j] += sums[j];
    }
    return;
  }
  T panel[kBlockDepth * kTileColumns];
  for (int64_t column = 0; column < sizes.columns; column += kTileColumns) {
    const int64_t width = std::min<int64_t>(kTileColumns, sizes.columns - column);
    if (width < kTileColumns) std::fill_n(panel, sizes.depth * kTileColumns, T{});
    for (int64_t k = 0; k < sizes.depth; ++k) {
      for (int64_t j = 0; j < width; ++j) panel[k * kTileColumns + j] = b(k, column + j);
    }
    for (int64_t row = 0; row < sizes.rows; row += kTileRows) {
      add_tile<T>({sizes.rows - row, width, sizes.depth}, a.from(row, 0), panel,
                  c + row * c_row_stride + column, c_row_stride);
    }
  }
}

/// A block of the result, at any depth. Each level of sums takes a few terms of the level below, so the
/// rounding error grows only with the logarithm of the depth.
template <class T>
void add_deep_block(ProductSizes sizes, StridedMatrix<T> a, StridedMatrix<T> b, T* c, int64_t c_row_stride) {
  constexpr int64_t kTerms = 16;
  int64_t step = kBlockDepth;
  while (step * kTerms < sizes.depth) step *= kTerms;
  std::vector<T> sums;
  for (int64_t k = 0; k < sizes.depth; k += step) {
    const ProductSizes part = {sizes.rows, sizes.columns, std::min(step, sizes.depth - k)};
    if (step == kBlockDepth) {
      pace(part.rows * part.columns * part.depth / kTileColumns);
      add_block(part, a.from(0, k), b.from(k, 0), c, c_row_stride);
      continue;
    }
    sums.assign(sizes.rows * sizes.columns, T{});
    add_deep_block(part, a.from(0, k), b.from(k, 0), sums.data(), sizes.columns);
    for (int64_t i = 0; i < sizes.rows; ++i) {
      for (int64_t j = 0; j < sizes.columns; ++j) c[i * c_row_stride + j] += sums[i * sizes.columns + j];
    }
  }
}

}  // namespace

Dims matmul_shape(const Type& a, const Type& b) {
  if (!a.shape || !b.shape) throw Undetermined();
  const Dims& left = *a.shape;
  const Dims& right = *b.shape;
  const auto refuse = [&](std::string_view kind, const Dim& x, const Dim& y) {
    fail("cannot multiply {} by {}: {} sizes {} and {} differ", a.text(), b.text(), kind, x.text(), y.text());
  };
  if (left.empty() || right.empty())
    fail("cannot multiply {} by {}: a scalar is not a matrix", a.text(), b.text());
  const Dim& depth = right[right.size() == 1 ? 0 : right.size() - 2];
  if (differ(left.back(), depth)) refuse("inner", left.back(), depth);

  Dims shape;
  for (size_t back = std::max(left.size(), right.size()); back > 2; --back) {
    const Dim x = back <= left.size() ? left[left.size() - back] : 1;
    const Dim y = back <= right.size() ? right[right.size() - back] : 1;
    const std::optional<Dim> size = broadcast(x, y);
    if (!size) refuse("batch", x, y);
    shape.push_back(*size);
  }
  if (left.size() > 1) shape.push_back(left[left.size() - 2]);
  if (right.size() > 1) shape.push_back(right.back());
  return shape;
}

template <class T>
void add_product(ProductSizes sizes, StridedMatrix<T> a, StridedMatrix<T> b, T* c, int64_t c_row_stride,
                 const Threads& threads) {
  const int64_t row_blocks = divide_up(sizes.rows, kBlockRows);
  const int64_t column_blocks = divide_up(sizes.columns, kBlockColumns);
  const int64_t cost = std::min(sizes.rows, kBlockRows) * sizes.depth * kBlockColumns / 4;
  threads.for_ranges(row_blocks * column_blocks, cost, [&](int64_t begin, int64_t end) {
    for (int64_t block = begin; block < end; ++block) {
      const int64_t row = block / column_blocks * kBlockRows;
      const int64_t column = block % column_blocks * kBlockColumns;
      add_deep_block<T>({std::min(kBlockRows, sizes.rows - row),
                         std::min(kBlockColumns, sizes.columns - column), sizes.depth},
                        a.from(row, 0), b.from(0, column), c + row * c_row_stride + column, c_row_stride);
    }
  });
}

template void add_product(ProductSizes, StridedMatrix<float>, StridedMatrix<float>, float*, int64_t,
                          const Threads&);
template void add_product(ProductSizes, StridedMatrix<double>, StridedMatrix<double>, double*, int64_t,
                          const Threads&);
template void add_product(ProductSizes, StridedMatrix<uint64_t>, StridedMatrix<uint64_t>, uint64_t*, int64_t,
                          const Threads&);

}  // namespace tensorgraft
