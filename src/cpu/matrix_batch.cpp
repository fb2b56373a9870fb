#include "cpu/matrix_batch.h"

#include "core/arrays/loop_nest.h"

namespace tensorgraft {

MatrixBatch::MatrixBatch(const Array& array, IntSpan leading) : place_(array.place) {
  if (place_.buffer < 0) return;
  sizes_.assign(leading.begin(), leading.end());
  sizes_.resize(leading.size() + 2);
  strides_ = broadcast_strides(array.shape, array.strides, sizes_);
  row_stride_ = strides_[leading.size()];
  column_stride_ = strides_.back();
  sizes_.resize(leading.size());
}

int64_t MatrixBatch::offset_of(int64_t index) const {
  int64_t offset = 0;
  for (size_t axis = sizes_.size(); index > 0 && axis-- > 0; index /= sizes_[axis]) {
    offset += index % sizes_[axis] * strides_[axis];
  }
  return offset;
}

Array with_contiguous_rows(Binder& binder, size_t input) {
  const Array& array = binder.input(input);
  return array.shape.empty() || array.shape.back() == 1 || array.strides.back() == 1
             ? array
             : binder.dense_input(input);
}

Array output_with_contiguous_rows(Binder& binder) {
  const Ints order = binder.preferred_order();
  const bool suits = !order.empty() && order.back() + 1 == static_cast<int64_t>(order.size());
  return suits ? binder.output_in_order(0, order) : binder.dense_output();
}

}  // namespace tensorgraft
