#include "runtime/state/row.h"

#include <algorithm>
#include <cstring>

namespace tensorgraft {

namespace {

/// Within one memory. `from` is dense or has strides, and `to` has strides.
void copy_into(const SlotValue& from, const SlotValue& to) {
  const Shape& shape = to.datum.tensor().shape();
  to.memory().plan_copy(DType::kUInt8, shape, from.strides.empty() ? dense_strides(shape) : from.strides,
                        to.strides)(from.address(), to.address(), Threads());
}

}  // namespace

Row::Row(DType dtype, IntSpan pool_shape, int axis, bool has_rows, const MemorySpace& memory)
    : memory_(&memory),
      lines_(element_count(pool_shape.first(axis).subspan(has_rows ? 1 : 0))),
      piece_length_(pool_shape[axis]),
      entry_bytes_(element_count(pool_shape.subspan(axis + 1)) * static_cast<int64_t>(size_of(dtype))) {}

Row Row::whole(const std::byte* pool, int64_t piece) const {
  return listed(pool + piece * lines_ * piece_length_ * entry_bytes_, nullptr);
}

Row Row::listed(const std::byte* pool, const int64_t* pieces) const {
  Row row = *this;
  row.pool_ = const_cast<std::byte*>(pool);
  row.pieces_ = pieces;
  return row;
}

std::byte* Row::at(int64_t position) const {
  const int64_t piece = pieces_ != nullptr ? pieces_[position / piece_length_] : 0;
  return pool_ + (piece * lines_ * piece_length_ + position % piece_length_) * entry_bytes_;
}

SlotValue Row::lines_at(int64_t position, int64_t count) const {
  return SlotValue::in(*memory_, Tensor::borrow(DType::kUInt8, {lines_, count * entry_bytes_}, at(position)),
                       {piece_length_ * entry_bytes_, 1});
}

void Row::write(int64_t position, const Row& from, int64_t from_position, int64_t count,
                const Threads& threads) const {
  for (int64_t run = 0; count > 0 && lines_ * entry_bytes_ > 0;
       position += run, from_position += run, count -= run) {
    run = std::min({count, left_in_piece(position), from.left_in_piece(from_position)});
    if (!memory_->is_host() || !from.memory_->is_host()) {
      // By way of a copy, as the two may overlap.
      copy_into(from.lines_at(from_position, run).copied_to(*memory_), lines_at(position, run));
      continue;
    }
    std::byte* to = at(position);
    const std::byte* source = from.at(from_position);
    threads.for_ranges(lines_, run * entry_bytes_ / 4 + 1, [&](int64_t begin, int64_t end) {
      for (int64_t line = begin; line < end; ++line) {
        std::memmove(to + line * piece_length_ * entry_bytes_,
                     source + line * from.piece_length_ * entry_bytes_, run * entry_bytes_);
      }
    });
  }
}

void Row::zero(int64_t position, int64_t count) const {
  for (int64_t run = 0; count > 0 && lines_ * entry_bytes_ > 0; position += run, count -= run) {
    run = std::min(count, left_in_piece(position));
    if (!memory_->is_host()) {
      SlotValue zero = SlotValue::upload(Tensor::zeros(DType::kUInt8, {}), *memory_);
      zero.strides = {0, 0};
      copy_into(zero, lines_at(position, run));
      continue;
    }
    for (int64_t line = 0; line < lines_; ++line)
      std::memset(at(position) + line * piece_length_ * entry_bytes_, 0, run * entry_bytes_);
  }
}

}  // namespace tensorgraft
