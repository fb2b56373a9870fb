#include "runtime/state/state.h"

#include <algorithm>
#include <utility>

namespace tensorgraft {

State::State(DType dtype, const Shape& shape, int axis)
    : axis_(axis),
      pool_(Tensor::borrow(dtype, shape, nullptr)),
      lengths_(shape[0]),
      has_short_pieces_(true),
      pieces_(shape[0]) {
  pool_ = Tensor(dtype, shape_for(0, kPieceLength));
}

State::State(const SlotValue& value, int axis, bool has_rows, int64_t capacity, const MemorySpace& memory,
             const Threads& threads)
    : axis_(axis), has_rows_(has_rows), memory_(&memory), pool_(value.datum.tensor()) {
  const Shape& shape = value.datum.tensor().shape();
  lengths_.assign(has_rows ? shape[0] : 1, shape.at(axis));
  pool_ = empty_pool(shape_for(shape[0], capacity));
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

void State::move_to(const MemorySpace& memory) {
  pool_ = held_pool().brought_to(memory).datum.tensor();
  memory_ = &memory;
}

Shape State::shape_for(int64_t pieces, int64_t length) const {
  Shape shape = pool_.shape();
  if (has_rows_) shape[0] = pieces;
  shape[axis_] = length;
  return shape;
}

int64_t State::take_piece(int64_t end) {
  if (free_.empty()) {
    const int64_t before = std::ssize(users_);
    const int64_t after =
        std::max(before + before / 2 + 1, std::ssize(lengths_) * divide_up(end, kPieceLength));
    Tensor larger =
        SlotValue::allocate(*memory_, pool_.dtype(), shape_for(after, kPieceLength)).datum.tensor();
    if (pool_.size() > 0)
      memory_->plan_copy(pool_.dtype(), Shape{pool_.size()}, Ints{1}, Ints{1})(pool_.bytes(), larger.bytes(),
                                                                               Threads());
    pool_ = std::move(larger);
    users_.resize(after);
    for (int64_t piece = after; piece-- > before;) free_.push_back(piece);
  }
  const int64_t piece = free_.back();
  free_.pop_back();
  users_[piece] = 1;
  // A masked entry is still multiplied, so nothing of another row may be left in it.
  any_row().whole(pool_.bytes(), piece).zero(0, kPieceLength);
  return piece;
}

void State::reserve(int64_t row, int64_t end) {
  if (!has_short_pieces_) {
    // An odd capacity keeps the heads from sharing cache sets.
    if (end > piece_length()) make_rows_whole((end + end / 2 + 64) | 1);
    return;
  }
  Ints& pieces = pieces_[row];
  for (int64_t i = lengths_[row] / kPieceLength; i < divide_up(end, kPieceLength); ++i) {
    if (i == std::ssize(pieces)) pieces.push_back(take_piece(end));
    if (users_[pieces[i]] == 1) continue;
    const int64_t own = take_piece(end);
    const Row any = any_row();
    any.whole(pool_.bytes(), own)
        .write(0, any.whole(pool_.bytes(), pieces[i]), 0, lengths_[row] - i * kPieceLength);
    --users_[std::exchange(pieces[i], own)];
  }
}

void State::clear(int64_t row) {
  lengths_[row] = 0;
  if (!has_short_pieces_) return this->row(row).zero(0, piece_length());
  for (const int64_t piece : std::exchange(pieces_[row], {})) {
    if (--users_[piece] == 0) free_.push_back(piece);
  }
}

void State::share(int64_t row, int64_t source, int64_t length) {
  clear(row);
  lengths_[row] = length;
  if (!has_short_pieces_) return this->row(row).write(0, this->row(source), 0, length);
  pieces_[row].assign(pieces_[source].begin(), pieces_[source].begin() + divide_up(length, kPieceLength));
  for (const int64_t piece : pieces_[row]) ++users_[piece];
}

void State::make_rows_whole(int64_t capacity, const Threads& threads) {
  for (const int64_t length : lengths_) capacity = std::max(capacity, length);
  Tensor pool = empty_pool(shape_for(std::ssize(lengths_), capacity));
  const Row larger(pool.dtype(), pool.shape(), axis_, has_rows_, *memory_);
  for (int64_t i = 0; i < std::ssize(lengths_); ++i)
    larger.whole(pool.bytes(), i).write(0, row(i), 0, lengths_[i], threads);
  pool_ = std::move(pool);
  has_short_pieces_ = false;
}

Row State::row(int64_t row) const {
  return has_short_pieces_ ? any_row().listed(pool_.bytes(), pieces_[row].data())
                           : any_row().whole(pool_.bytes(), row);
}

Tensor State::table(int64_t first_row, int64_t count, int64_t length) const {
  const int64_t width = has_short_pieces_ ? divide_up(length, kPieceLength) : 1;
  Tensor table(DType::kInt64, {count, 1, 1, width + 1});
  int64_t* to = table.data<int64_t>().data();
  for (int64_t row = first_row; row < first_row + count; ++row) {
    to = std::copy_n(has_short_pieces_ ? pieces_[row].data() : &row, width, to);
    *to++ = lengths_[row];
  }
  return table;
}

SlotValue State::view(int64_t first_row, int64_t count, int64_t length) const {
  const Ints strides = has_short_pieces_ ? Ints(pool_.rank()) : dense_strides(pool_.shape());
  return SlotValue::in(
      *memory_,
      Tensor::borrow(pool_.dtype(), shape_for(count, length),
                     pool_.bytes() + first_row * strides[0] * size_of(pool_.dtype()), pool_.owner()),
      strides);
}

}  // namespace tensorgraft
