#include "runtime/batch.h"

#include "core/loop_nest.h"

namespace tensorgraft {

MatrixBatch::MatrixBatch(const Array& array, IntSpan leading)
    : place_(array.place), sizes_(leading.begin(), leading.end()) {
  sizes_.resize(leading.size() + 2);
  strides_ = broadcast_strides(array.shape, array.strides, sizes_);
  row_stride_ = strides_[leading.size()];
  column_stride_ = strides_.back();
  sizes_.resize(leading.size());
}

float* MatrixBatch::at(const Frame& frame, int64_t index) const {
  float* matrix = frame.at(place_);
  for (size_t axis = sizes_.size(); index > 0 && axis-- > 0; index /= sizes_[axis]) {
    matrix += index % sizes_[axis] * strides_[axis];
  }
  return matrix;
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
