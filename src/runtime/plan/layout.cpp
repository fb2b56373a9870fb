#include "runtime/plan/layout.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>

namespace tensorgraft {

bool Layout::has_strides(IntSpan wanted) const {
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != 1 && strides[axis] != wanted[axis]) return size() == 0;
  }
  return true;
}

Layout::Reach Layout::reach() const {
  if (size() == 0) return {0, 0};
  Reach reach = {0, 1};
  for (int axis = 0; axis < rank(); ++axis)
    (strides[axis] < 0 ? reach.first : reach.end) += (shape[axis] - 1) * strides[axis];
  return reach;
}

Ints Layout::order() const {
  // Axes whose stride says nothing keep their places, and the others are sorted into the rest.
  const auto is_placed = [&](int64_t axis) { return shape[axis] != 1 && strides[axis] != 0; };
  Ints order = row_major(rank());
  for (int i = 0; i < rank(); ++i) {
    for (int j = i + 1; j < rank() && is_placed(order[i]); ++j) {
      if (is_placed(order[j]) && std::abs(strides[order[j]]) > std::abs(strides[order[i]]))
        std::swap(order[i], order[j]);
    }
  }
  return order;
}

std::optional<int64_t> Layout::merged_stride(int first, int last) const {
  std::optional<int64_t> inner;
  int64_t span = 1;
  for (int axis = last - 1; axis >= first; --axis) {
    if (shape[axis] == 1) continue;
    if (!inner) inner = strides[axis];
    if (strides[axis] != *inner * span) return std::nullopt;
    span *= shape[axis];
  }
  return inner.value_or(1);
}

std::optional<Ints> Layout::reshaped_strides(IntSpan new_shape) const {
  if (is_dense(shape, strides)) return dense_strides(new_shape);
  // Both shapes are cut, from the inside, into groups of equal size. Each old group must be one even walk.
  Ints result(new_shape.size(), 1);
  int old_end = rank();
  for (auto new_end = static_cast<int>(new_shape.size()); new_end > 0;) {
    int old_first = old_end;
    int new_first = new_end - 1;
    for (int64_t old_size = 1, new_size = new_shape[new_first]; old_size != new_size;) {
      old_size < new_size ? old_size *= shape[--old_first] : new_size *= new_shape[--new_first];
    }
    std::optional<int64_t> stride = merged_stride(old_first, old_end);
    if (!stride) return std::nullopt;
    for (int axis = new_end - 1; axis >= new_first; --axis) {
      result[axis] = *stride;
      *stride *= new_shape[axis];
    }
    old_end = old_first;
    new_end = new_first;
  }
  return result;
}

Ints row_major(int rank) {
  Ints order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

Ints channels_last(int rank) {
  Ints order = row_major(rank);
  if (rank > 2) std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

Ints strides_in_order(IntSpan shape, IntSpan order) {
  Ints strides(shape.size());
  int64_t stride = 1;
  for (size_t i = order.size(); i-- > 0;) {
    strides[order[i]] = stride;
    stride *= shape[order[i]];
  }
  return strides;
}

Ints permuted(IntSpan values, IntSpan order) {
  Ints result(order.size());
  std::transform(order.begin(), order.end(), result.begin(), [&](int64_t axis) { return values[axis]; });
  return result;
}

}  // namespace tensorgraft
