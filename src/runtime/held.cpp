#include "runtime/held.h"

#include <algorithm>
#include <cstring>

#include "core/strided_copy.h"

namespace tensorgraft {
namespace {

void copy_to(const Held& from, std::byte* to, IntSpan strides, const Threads& threads) {
  const Tensor& tensor = from.datum.tensor();
  StridedCopy(tensor.dtype(), tensor.shape(),
              from.strides.empty() ? dense_strides(tensor.shape()) : from.strides,
              strides)(tensor.bytes(), to, threads);
}

/// The same into an array that is dense but for the room that it has to spare along `axis`.
void copy_along(const Held& from, int64_t axis, std::byte* to, IntSpan strides, const Threads& threads) {
  const Tensor& tensor = from.datum.tensor();
  // One token's worth is copied sooner than a strided copy is planned.
  constexpr int64_t kFew = 1 << 14;
  if (!from.strides.empty() || tensor.size() > kFew || tensor.size() == 0)
    return copy_to(from, to, strides, threads);
  const size_t element = size_of(tensor.dtype());
  const size_t run = tensor.shape()[axis] * strides[axis] * element;
  for (size_t done = 0; done < tensor.byte_size(); done += run) {
    std::memcpy(to + (axis == 0 ? 0 : done / run * strides[axis - 1] * element), tensor.bytes() + done, run);
  }
}

}  // namespace

Datum Held::dense(const Threads& threads) const {
  if (strides.empty()) return datum;
  Tensor copy(datum.dtype(), datum.tensor().shape());
  copy_to(*this, copy.bytes(), dense_strides(copy.shape()), threads);
  return copy;
}

std::optional<Held> GrowingArray::append(const Held& head, const Held& tail, int64_t axis,
                                         const Threads& threads) {
  if (!head.datum.is_tensor() || !tail.datum.is_tensor()) return std::nullopt;
  const Tensor& first = head.datum.tensor();
  const Tensor& second = tail.datum.tensor();
  if (axis < 0) axis += first.rank();
  if (axis < 0 || axis >= first.rank() || first.rank() != second.rank()) return std::nullopt;
  Shape shape = first.shape();
  shape[axis] = second.shape()[axis];
  if (shape != second.shape() || first.dtype() != second.dtype() || first.dtype() == DType::kString)
    return std::nullopt;
  const int64_t count = shape[axis];
  const bool is_ours = storage_.defined() && axis == axis_ && first.bytes() == storage_.bytes() &&
                       first.shape()[axis] == length_ && head.strides == strides_;
  if (!is_ours) start(head, axis, count, slack_for(head, axis), threads);
  extend(count, threads);
  copy_along(
      tail, axis,
      storage_.bytes() + (length_ - count) * strides_[axis] * static_cast<int64_t>(size_of(first.dtype())),
      strides_, threads);
  return filled();
}

int64_t GrowingArray::slack_for(const Held& head, int64_t axis) {
  constexpr int64_t kMostSlack = 64;
  constexpr int64_t kMostElements = 1 << 20;
  Shape shape = head.datum.tensor().shape();
  shape.at(axis) = 1;
  return std::min(kMostSlack, kMostElements / std::max<int64_t>(1, element_count(shape)));
}

void GrowingArray::start(const Held& head, int64_t axis, int64_t spare, int64_t slack,
                         const Threads& threads) {
  Shape shape = head.datum.tensor().shape();
  axis_ = axis;
  length_ = shape.at(axis);
  shape[axis] = (length_ + spare) * 3 / 2 + slack;
  storage_ = Tensor::zeros(head.datum.dtype(), shape);
  strides_ = dense_strides(shape);
  copy_to(head, storage_.bytes(), strides_, threads);
}

void GrowingArray::extend(int64_t count, const Threads& threads) {
  if (!has_room(count)) start(filled(), axis_, count, slack_for(filled(), axis_), threads);
  length_ += count;
}

Held GrowingArray::filled() const {
  Shape shape = storage_.shape();
  shape[axis_] = length_;
  return {Tensor::borrow(storage_.dtype(), std::move(shape), storage_.bytes(), storage_.owner()), strides_};
}

}  // namespace tensorgraft
