// Operators that only change how memory is read: Transpose, Slice, Split and Expand.

#include "core/loop_nest.h"
#include "ops/permutation.h"
#include "ops/slicing.h"
#include "runtime/lowering.h"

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
  strides.insert(strides.erase(strides.begin() + axis), b.input(1).rank(), 1);
  b.set_view(0, advanced(input, (index < 0 ? index + size : index) * input.strides[axis]),
             std::move(strides));
  return true;
}

std::unique_ptr<Step> lower_select(Lowering& l) {
  const WeightPtr index = l.constant(1, DType::kInt64);
  return index && index->size() == 1 ? StepTable::plain_step(bind_select) : nullptr;
}

}  // namespace

void add_views_steps(StepTable& table) {
  table.add<bind_transpose>("Transpose");
  table.add<bind_slice>("Slice");
  table.add<bind_split>("Split");
  table.add<bind_expand>("Expand");
  table.add("Gather", lower_select);
}

}  // namespace tensorgraft
