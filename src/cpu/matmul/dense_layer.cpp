#include "cpu/matmul/dense_layer.h"

#include <algorithm>

#include "cpu/matrix_batch.h"
#include "ops/fused/group.h"

namespace tensorgraft {
namespace {

/// Whether a ReLU made the value. Half of it is then zero, and in a trained decoder most of it.
bool is_rectified(const Value& value) {
  const Node* producer = value.producer();
  if (producer == nullptr) {
    const Node* owner = value.block().owner();
    if (owner == nullptr || !is_group(*owner)) return false;
    const auto& inputs = value.block().inputs();
    const auto input = std::find(inputs.begin(), inputs.end(), &value);
    return input != inputs.end() && is_rectified(*owner->input(input - inputs.begin()));
  }
  if (is_group(*producer)) return is_rectified(*body_of_group(*producer).outputs()[value.index()]);
  return producer->is("Relu") ||
         (producer->is("Dense", kOwnDomain) && Call(*producer).get_string("activation") == "relu");
}

}  // namespace

Rows rows_of(Binder& b, size_t input) {
  const Array array = with_contiguous_rows(b, input);
  if (array.shape.empty()) return {};
  if (const std::optional<int64_t> stride = array.merged_stride(0, array.rank() - 1))
    return {array.place, *stride};
  return {b.dense_input(input).place, array.shape.back()};
}

DenseLayer::DenseLayer(Lowering& l) : activation(l.fused_activation()) {
  const bool is_fused = l.op().domain == kOwnDomain;
  if (is_fused) {
    scale = l.get_float("scale");
    is_gated = l.get_bool("gated");
  }
  weight = l.store().pack(l.constant(1), is_fused && l.get_bool("transpose_weight"), l.threads());
  // Zero times an infinity is NaN.
  skips_zeros = is_rectified(*l.node().input(0)) && weight.is_finite();
  l.take(1);
}

}  // namespace tensorgraft
