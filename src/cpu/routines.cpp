#include "cpu/routines.h"

#include "core/memory/memory.h"
#include "core/threads/work_limit.h"
#include "kernels/gemm/gemm.h"
#include "kernels/low_precision/integer_gemm.h"
#include "kernels/vector/row_math.h"
#include "kernels/vector/vector_math.h"

namespace tensorgraft {
namespace {

class TunedMap {
 public:
  TunedMap(ProductSizes sizes, StridedMatrix<float> matrix, const Threads& threads)
      : matrix_{matrix.data, sizes.depth, sizes.columns, matrix.row_stride, matrix.column_stride},
        threads_(threads) {
    // Packing costs about as much as this many products of one row with the matrix as it lies.
    constexpr int64_t kLeastRows = 8;
    if (sizes.rows < kLeastRows) return;
    memory_ = allocate(PackedMatrix::floats_needed(sizes.depth, sizes.columns) * sizeof(float));
    packed_ = PackedMatrix(matrix_, reinterpret_cast<float*>(memory_.get()), threads);
  }

  void operator()(const float* x, int64_t rows, float* y, int64_t y_stride) const {
    const int64_t depth = matrix_.rows;
    announce_work(static_cast<double>(rows) * (static_cast<double>(matrix_.columns * depth) / 4 + 64));
    if (memory_) return gemm(x, depth, rows, packed_, y, y_stride, {}, threads_);
    if (matrix_.row_stride != 1) return gemm(x, depth, rows, matrix_, y, y_stride, {}, threads_);
    threads_.for_ranges(matrix_.columns, rows * depth / 4, [&](int64_t begin, int64_t end) {
      const float* columns = static_cast<const float*>(matrix_.data) + begin * matrix_.column_stride;
      for (int64_t row = 0; row < rows; ++row)
        dot_rows(x + row * depth, columns, end - begin, depth, matrix_.column_stride, 1,
                 y + row * y_stride + begin);
    });
  }

 private:
  MatrixView matrix_;
  Threads threads_;
  std::shared_ptr<std::byte> memory_;
  PackedMatrix packed_;
};

class TunedRoutines final : public Routines {
 public:
  using Routines::linear_map;

  LinearMap<float> linear_map(ProductSizes sizes, StridedMatrix<float> matrix,
                              const Threads& threads) const override {
    if (sizes.columns == 0 || sizes.depth == 0) return Routines::linear_map(sizes, matrix, threads);
    return TunedMap(sizes, matrix, threads);
  }

  void multiply(const ByteProduct& p, const Threads& threads) const override {
    const IntegerProduct product = {.a = p.a,
                                    .is_a_signed = p.is_a_signed,
                                    .a_zero = {p.a_zeros, !p.has_zero_per_row},
                                    .b_zero = {&p.b_zero},
                                    .epilogue = {.out = p.sums, .stride = p.sums_stride, .keeps_sums = true}};
    integer_gemm(product, {{p.sizes.rows}, {p.sizes.depth}},
                 PackedByteMatrix({p.b, p.is_b_signed, p.sizes.depth, p.sizes.columns}), threads);
  }

  void activate(const Activation& activation, float* values, int64_t count) const override {
    tensorgraft::activate(activation, values, values, count);
  }
};

}  // namespace

const Routines& tuned_routines() {
  // Never destroyed, as another thread may be running a model when the process exits.
  static const Routines* const routines = new TunedRoutines;
  return *routines;
}

}  // namespace tensorgraft
