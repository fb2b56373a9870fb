#include "kernels/attention.h"

#include "ops/inference.h"
#include "runtime/batch.h"
#include "runtime/lowering.h"

namespace tensorgraft {
namespace {

Attention::Strides strides_of(const MatrixBatch& batch) {
  return {batch.row_stride(), batch.column_stride()};
}

bool bind_attention(Binder& b) {
  if (!b.all_float32() || b.input(1).size() == 0) return false;
  const Ints& shape = b.output_shape();
  const IntSpan leading = IntSpan(shape).first(shape.size() - 2);
  const MatrixBatch q(with_contiguous_rows(b, 0), leading);
  const MatrixBatch transposed_k(b.input(1), leading);
  const MatrixBatch v(b.input(2), leading);
  const MatrixBatch mask(with_contiguous_rows(b, 3), leading);
  const MatrixBatch coarse(b.input(4), leading);
  const MatrixBatch fine(with_contiguous_rows(b, 5), leading);
  const MatrixBatch out(output_with_contiguous_rows(b), leading);
  const Attention attention = {
      .heads = element_count(leading),
      .queries = shape[shape.size() - 2],
      .keys = b.input(1).shape.back(),
      .head_size = b.input(0).shape.back(),
      .value_size = shape.back(),
      .grid_width = b.call().has_input(5) ? b.input(5).shape.back() : 1,
      .out = strides_of(out),
      .q = strides_of(q),
      .k = {transposed_k.column_stride(), transposed_k.row_stride()},
      .v = strides_of(v),
      .mask = strides_of(mask),
      .coarse = strides_of(coarse),
      .fine = strides_of(fine),
      .scale = b.call().get_float("scale"),
      .zero_masked_rows = b.call().get_bool("zero_masked_rows"),
  };
  b.count_multiplies(attention.heads * attention.queries * attention.keys *
                     (attention.head_size + attention.value_size));
  b.emit([=](const Frame& f) {
    const auto locate = [&](int64_t i) {
      return Attention::Head{out.at(f, i),  q.at(f, i),      transposed_k.at(f, i), v.at(f, i),
                             mask.at(f, i), coarse.at(f, i), fine.at(f, i)};
    };
    attention.run(locate, f.threads());
  });
  return true;
}

}  // namespace

void add_attention_steps(StepTable& table) { table.add<bind_attention>("FusedAttention", kOwnDomain); }

}  // namespace tensorgraft
