#include "runtime/plan/view_steps.h"

#include "core/arrays/loop_nest.h"
#include "ops/inference.h"
#include "ops/onnx/movement/permutation.h"
#include "ops/onnx/movement/slicing.h"

namespace tensorgraft {
namespace {

Place advanced(const Array& array, int64_t elements) {
  return {array.place.buffer, array.place.offset + elements * static_cast<int64_t>(size_of(array.dtype))};
}

bool bind_transpose(Binder& b) {
  const Array& input = b.input(0);
  b.set_view(0, input.place, permuted(input.strides, transpose_permutation(b.call(), input.rank())));
  return true;
}

bool bind_slice(Binder& b) {
  const Array& input = b.input(0);
  const std::vector<AxisSlice> slices = slice_axes(b.call());
  Ints strides = input.strides;
  int64_t first = 0;
  for (size_t axis = 0; axis < slices.size(); ++axis) {
    first += slices[axis].start * strides[axis];
    strides[axis] *= slices[axis].step;
  }
  b.set_view(0, advanced(input, first), std::move(strides));
  return true;
}

bool bind_split(Binder& b) {
  for (size_t i = 0; i < b.call().output_count(); ++i) {
    if (!b.call().has_output(i)) return false;
  }
  const Array& input = b.input(0);
  const int axis = normalize_axis(b.call().get_int("axis"), input.rank());
  int64_t first = 0;
  for (size_t i = 0; i < b.call().output_count(); ++i) {
    b.set_view(i, advanced(input, first * input.strides[axis]), input.strides);
    first += b.output_shape(i)[axis];
  }
  return true;
}

bool bind_expand(Binder& b) {
  const Array& input = b.input(0);
  b.set_view(0, input.place, broadcast_strides(input.shape, input.strides, b.output_shape()));
  return true;
}

/// Picking one constant index along an axis, as exporters do to split a tensor, is a view too.
bool bind_select(Binder& b) {
  const Array& input = b.input(0);
  const int axis = normalize_axis(b.call().get_int("axis"), input.rank());
  const int64_t size = input.shape[axis];
  const int64_t index = b.call().ints(1)[0];
  if (index < -size || index >= size) return false;
  Ints strides = input.strides;
  strides.insert(strides.erase(strides.begin() + axis), b.call().rank(1), 1);
  b.set_view(0, advanced(input, (index < 0 ? index + size : index) * input.strides[axis]),
             std::move(strides));
  return true;
}

bool bind_reshape(Binder& b) {
  if (b.call().output_count() != 1) return false;
  const Array& input = b.input(0);
  if (std::optional<Ints> strides = input.reshaped_strides(b.output_shape())) {
    b.set_view(0, input.place, std::move(*strides));
  } else {
    b.set_view(0, b.dense_input(0).place, dense_strides(b.output_shape()));
  }
  return true;
}

}  // namespace

std::unique_ptr<Step> view_step(const Call& call) {
  const Node& node = call.node();
  if (node.is("Transpose")) return plain_step(bind_transpose);
  if (node.is("Slice")) return plain_step(bind_slice);
  if (node.is("Split")) return plain_step(bind_split);
  if (node.is("Expand")) return plain_step(bind_expand);
  if (node.is("Gather")) {
    const WeightPtr& index = node.input(1)->constant();
    if (index && index->dtype() == DType::kInt64 && index->size() == 1 && !node.input(0)->constant())
      return plain_step(bind_select);
  }
  return call.op().has(kReshape) ? plain_step(bind_reshape) : nullptr;
}

}  // namespace tensorgraft
