#include "core/arrays/loop_nest.h"

#include <algorithm>
#include <array>

namespace tensorgraft {

Ints broadcast_strides(IntSpan shape, IntSpan strides, IntSpan target) {
  Ints result(target.size(), 0);
  for (size_t i = 1; i <= std::min(shape.size(), target.size()); ++i) {
    if (shape[shape.size() - i] != 1) result[target.size() - i] = strides[shape.size() - i];
  }
  return result;
}

Ints broadcast_strides(IntSpan shape, IntSpan target) {
  return broadcast_strides(shape, dense_strides(shape), target);
}

LoopNest::LoopNest(IntSpan shape, const std::vector<Ints>& strides)
    : arrays_(strides.size()), size_(element_count(shape)) {
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    bool merges = !shape_.empty();
    for (size_t array = 0; merges && array < arrays_; ++array) {
      merges = inner_stride(array) == strides[array][axis] * shape[axis];
    }
    if (merges) {
      shape_.back() *= shape[axis];
      strides_.resize(strides_.size() - arrays_);
    } else {
      shape_.push_back(shape[axis]);
    }
    for (const Ints& array : strides) strides_.push_back(array[axis]);
  }
  if (shape_.empty()) {
    shape_ = {1};
    strides_.assign(arrays_, 1);
  }
}

void LoopNest::for_each_run(int64_t begin, int64_t end, Visit visit) const {
  if (begin >= end) return;
  const size_t last = shape_.size() - 1;
  std::array<int64_t, 32> local{};
  Ints spilled;
  if (arrays_ + shape_.size() > local.size()) spilled.resize(arrays_ + shape_.size());
  int64_t* offsets = spilled.empty() ? local.data() : spilled.data();
  int64_t* index = offsets + arrays_;
  const auto advance = [&](size_t axis, int64_t steps) {
    index[axis] += steps;
    for (size_t array = 0; array < arrays_; ++array) offsets[array] += steps * stride(array, axis);
  };

  int64_t rest = begin;
  for (size_t axis = last + 1; rest > 0 && axis-- > 0; rest /= shape_[axis])
    advance(axis, rest % shape_[axis]);
  while (true) {
    const int64_t length = std::min(shape_[last] - index[last], end - begin);
    visit(offsets, length);
    begin += length;
    if (begin == end) return;
    if (index[last] != 0) advance(last, -index[last]);
    size_t axis = last - 1;
    for (; index[axis] + 1 == shape_[axis]; --axis) advance(axis, -index[axis]);
    advance(axis, 1);
  }
}

}  // namespace tensorgraft
