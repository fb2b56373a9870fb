// Matrix products: Dense and MatMul with a constant weight, which is packed once, and MatMul and Gemm
// without.

#include "cpu/matmul/dense_layer.h"
#include "cpu/matrix_batch.h"
#include "kernels/gemm/gemm_panel.h"
#include "kernels/vector/row_math.h"
#include "ops/inference.h"

namespace tensorgraft {
namespace {

class DenseStep final : public Step {
 public:
  explicit DenseStep(Lowering& l) : layer_(l) {}

  bool bind(Binder& b) const override {
    if (!b.all_float32()) return false;
    const Rows x = rows_of(b, 0);
    const Place bias = b.dense_input(2).place;
    const Rows residual = rows_of(b, 3);
    const Array y = b.dense_output();
    b.count_multiplies(y.size() * layer_.weight.depth());
    b.emit(
        [this, x, bias, residual, out = y.place, rows = y.size() / layer_.weight.columns()](const Frame& f) {
          const SiblingProduct product =
              layer_.product(f.at(out), f.at(bias), f.at(residual.place), residual.stride);
          gemm(f.at(x.place), x.stride, rows, {&product, 1}, f.threads());
        });
    return true;
  }

 private:
  DenseLayer layer_;
};

std::unique_ptr<Step> lower_dense(Lowering& l) {
  const WeightPtr weight = l.constant(1);
  return weight && weight->shape().size() == 2 ? std::make_unique<DenseStep>(l) : nullptr;
}

void insert_axis(Array& array, int position) {
  array.shape.insert(array.shape.begin() + position, 1);
  array.strides.insert(array.strides.begin() + position, 1);
}

/// Threads take whole products if there are enough of them, and otherwise share each.
void share_products(int64_t count, int64_t cost, const Threads& threads,
                    FunctionRef<void(int64_t, const Threads&)> multiply) {
  if (count % threads.count() != 0 && count < 4 * threads.count()) {
    for (int64_t i = 0; i < count; ++i) multiply(i, threads);
    return;
  }
  threads.for_ranges(count, cost, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) multiply(i, Threads());
  });
}

/// A MatMul whose right operand is a constant stack of matrices, such as one for each head.
class StackedWeightsStep final : public Step {
 public:
  explicit StackedWeightsStep(Lowering& l) {
    const WeightPtr weight = l.constant(1);
    const int64_t depth = weight->shape().end()[-2];
    const int64_t columns = weight->shape().back();
    for (int64_t first = 0; first < weight->size(); first += depth * columns) {
      const MatrixView matrix = {weight->unaligned_bytes() + first * sizeof(float), depth, columns, columns};
      matrices_.push_back(l.store().pack(matrix, l.threads()));
    }
    // With matrices of one element, a matrix's offset is its number.
    numbers_.shape.assign(weight->shape().begin(), weight->shape().end() - 2);
    numbers_.shape.insert(numbers_.shape.end(), 2, 1);
    numbers_.strides = dense_strides(numbers_.shape);
    numbers_.place = {.buffer = 0};
    l.take(1);
  }

  bool bind(Binder& b) const override {
    const Array a = with_contiguous_rows(b, 0);
    const Array y = output_with_contiguous_rows(b);
    const IntSpan leading = IntSpan(y.shape).first(y.rank() - 2);
    b.count_multiplies(y.size() * a.shape.back());
    b.emit([this, a = MatrixBatch(a, leading), numbers = MatrixBatch(numbers_, leading),
            c = MatrixBatch(y, leading), count = element_count(leading),
            rows = y.shape[y.rank() - 2]](const Frame& f) {
      const int64_t cost = (rows / 8 + 1) * matrices_[0].depth() * matrices_[0].columns();
      share_products(count, cost, f.threads(), [&](int64_t i, const Threads& threads) {
        gemm(a.at(f, i), a.row_stride(), rows, matrices_[numbers.offset_of(i)], c.at(f, i), c.row_stride(),
             {}, threads);
      });
    });
    return true;
  }

 private:
  std::vector<PackedMatrix> matrices_;
  Array numbers_;
};

std::unique_ptr<Step> lower_stacked_weights(Lowering& l) {
  const WeightPtr weight = l.constant(1);
  // Narrower matrices would be mostly padding. Each reader of a shared weight would pack it again.
  const bool pays = weight && weight->shape().size() > 2 && 2 * weight->shape().back() >= panel_width() &&
                    l.node().input(1)->uses().size() == 1;
  return pays && l.node().input(0)->type.rank() >= 2 ? std::make_unique<StackedWeightsStep>(l) : nullptr;
}

/// y = scale * a * b + addend, over leading axes that broadcast. All have rank 2 or more.
void emit_products(Binder& binder, const Array& a, const Array& b, const Array& y, float scale = 1,
                   const Rows& addend = {}) {
  binder.count_multiplies(y.size() * a.shape.back());
  const IntSpan leading = IntSpan(y.shape).first(y.rank() - 2);
  binder.emit([a = MatrixBatch(a, leading), b = MatrixBatch(b, leading), c = MatrixBatch(y, leading),
               count = element_count(leading), rows = y.shape[y.rank() - 2], depth = a.shape.back(),
               columns = y.shape.back(), scale, addend](const Frame& frame) {
    const bool is_dotted = columns == 1 && depth > 1 && depth <= kLongestSum && b.row_stride() == 1 &&
                           c.row_stride() <= 1 && addend.place.buffer < 0;
    const auto multiply = [&](int64_t i, const Threads& threads) {
      if (is_dotted) {
        return threads.for_ranges(rows, depth / 4, [&](int64_t begin, int64_t end) {
          dot_rows(b.at(frame, i), a.at(frame, i) + begin * a.row_stride(), end - begin, depth,
                   a.row_stride(), scale, c.at(frame, i) + begin);
        });
      }
      gemm(a.at(frame, i), a.row_stride(), rows,
           MatrixView{b.at(frame, i), depth, columns, b.row_stride(), b.column_stride()}, c.at(frame, i),
           c.row_stride(), {scale, nullptr, frame.at(addend.place), addend.stride}, threads);
    };
    share_products(count, (rows / 8 + 1) * depth * columns, frame.threads(), multiply);
  });
}

bool bind_matmul(Binder& binder) {
  if (!binder.all_float32()) return false;
  Array a = with_contiguous_rows(binder, 0);
  Array b = binder.input(1);
  const bool has_vector = a.rank() == 1 || b.rank() == 1;
  Array y = has_vector ? binder.dense_output() : output_with_contiguous_rows(binder);
  if (b.rank() == 1) {
    insert_axis(b, 1);
    insert_axis(y, y.rank());
  }
  if (a.rank() == 1) {
    insert_axis(a, 0);
    insert_axis(y, y.rank() - 1);
  }
  emit_products(binder, a, b, y);
  return true;
}

bool bind_gemm(Binder& binder) {
  const Call& call = binder.call();
  if (!binder.all_float32() || binder.input(0).rank() != 2 || binder.input(1).rank() != 2) return false;
  Rows addend;
  if (call.has_input(2)) {
    const Ints& shape = binder.input(2).shape;
    if (call.get_float("beta") != 1 || shape.empty() || shape.back() != binder.output_shape()[1])
      return false;
    addend = {binder.dense_input(2).place, shape.size() == 2 && shape[0] > 1 ? shape[1] : 0};
  }
  const Ints swap = {1, 0};
  const auto transposed = [&](const Array& m) {
    return Array{{m.dtype, permuted(m.shape, swap), permuted(m.strides, swap)}, m.place};
  };
  const Array a =
      call.get_bool("transA") ? transposed(binder.input_in_order(0, swap)) : with_contiguous_rows(binder, 0);
  const Array b = call.get_bool("transB") ? transposed(binder.input(1)) : binder.input(1);
  emit_products(binder, a, b, binder.dense_output(), call.get_float("alpha"), addend);
  return true;
}

}  // namespace

void add_dense_steps(StepTable& table) {
  table.add("Dense", kOwnDomain, lower_dense);
  table.add("MatMul", lower_dense);
  table.add("MatMul", lower_stacked_weights);
  table.add<bind_matmul>("MatMul");
  table.add<bind_gemm>("Gemm");
}

}  // namespace tensorgraft
