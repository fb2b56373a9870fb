#include "runtime/state/state.h"

#include <algorithm>
#include <utility>

namespace tensorgraft {

State::State(const SlotValue& value, int axis, bool has_rows, int64_t capacity, const MemorySpace& memory,
             const Threads& threads)
    : axis_(axis), has_rows_(has_rows), memory_(&memory), pool_(value.datum.tensor()) {
  const Shape& shape = value.datum.tensor().shape();
  lengths_.assign(has_rows ? shape[0] : 1, shape.at(axis));
  pool_ = empty_pool(shape_for(capacity));
  if (value.datum.tensor().size() == 0) return;
  const SlotValue near = value.brought_to(memory, threads);
  memory.plan_copy(pool_.dtype(), shape, near.strides.empty() ? dense_strides(shape) : near.strides,
                   dense_strides(pool_.shape()))(near.address(), pool_.bytes(), threads);
}

Tensor State::empty_pool(Shape shape) const {
  if (memory_->is_host()) return Tensor::zeros(pool_.dtype(), std::move(shape));
  Tensor pool = SlotValue::allocate(*memory_, pool_.dtype(), std::move(shape)).datum.tensor();
  Row(pool.dtype(), Shape{pool.size()}, 0, false, *memory_).whole(pool.bytes(), 0).zero(0, pool.size());
  return pool;
}

Shape State::shape_for(int64_t length) const {
  Shape shape = pool_.shape();
  shape[axis_] = length;
  return shape;
}

void State::grow(int64_t capacity, const Threads& threads) {
  for (const int64_t length : lengths_) capacity = std::max(capacity, length);
  Tensor pool = empty_pool(shape_for(capacity));
  const Row larger(pool.dtype(), pool.shape(), axis_, has_rows_, *memory_);
  for (int64_t i = 0; i < std::ssize(lengths_); ++i)
    larger.whole(pool.bytes(), i).write(0, row(i), 0, lengths_[i], threads);
  pool_ = std::move(pool);
}

Row State::row(int64_t row) const {
  return Row(pool_.dtype(), pool_.shape(), axis_, has_rows_, *memory_).whole(pool_.bytes(), row);
}

SlotValue State::view(int64_t length) const {
  return SlotValue::in(*memory_,
                       Tensor::borrow(pool_.dtype(), shape_for(length), pool_.bytes(), pool_.owner()),
                       dense_strides(pool_.shape()));
}

}  // namespace tensorgraft
