#include "runtime/state/piece_store.h"

#include <algorithm>

#include "core/memory/budget.h"
#include "core/threads/watch.h"

namespace tensorgraft {
namespace {

constexpr int64_t kLength = PieceStore::kPieceLength;
/// A trial of the model takes a piece for a moment, and should not make full pools grow.
constexpr int64_t kSparePieces = 1;

Row any_row(const SlotValue& pool) {
  return {pool.datum.dtype(), pool.datum.tensor().shape(), /*axis=*/2, /*has_rows=*/true, pool.memory()};
}

}  // namespace

void CachedRow::shorten(int64_t length) {
  length_ = std::min(length_, length);
  copy.length = std::min(copy.length, length_);
  pieces_.resize(divide_up(length_, kLength));
}

CachedRow CachedRow::prefix(int64_t length) const {
  CachedRow row = *this;
  row.copy = {};
  row.shorten(length);
  return row;
}

Ints CachedRow::pieces() const {
  Ints numbers;
  for (const std::shared_ptr<int64_t>& piece : pieces_) numbers.push_back(*piece);
  return numbers;
}

void PieceStore::add_pool(DType dtype, int64_t heads, int64_t size, const MemorySpace& memory) {
  pools_.push_back(SlotValue::in(memory, Tensor(dtype, {0, heads, kLength, size})));
  piece_bytes_ += heads * kLength * size * static_cast<int64_t>(size_of(dtype));
}

Row PieceStore::row(size_t pool, const Ints& pieces) const {
  return any_row(pools_[pool]).listed(pools_[pool].address(), pieces.data());
}

void PieceStore::resize(int64_t pieces) {
  // A run that is stopped must not leave pools of different sizes.
  const WatchScope unwatched(nullptr);
  const BudgetScope unlimited(nullptr);
  int64_t kept = std::min(pieces, capacity());
  while (kept > 0 && numbers_[kept - 1] == nullptr) --kept;
  // If memory runs out, every pool still has as many pieces as there are numbers.
  if (pieces < capacity()) {
    numbers_.resize(pieces);
    free_.erase(free_.lower_bound(pieces), free_.end());
  }
  for (SlotValue& pool : pools_) {
    Shape shape = pool.datum.tensor().shape();
    shape[0] = kept;
    const int64_t elements = element_count(shape);
    shape[0] = pieces;
    SlotValue other = SlotValue::allocate(pool.memory(), pool.datum.dtype(), shape);
    if (elements > 0) {
      pool.memory().plan_copy(pool.datum.dtype(), Shape{elements}, Ints{1}, Ints{1})(
          pool.address(), other.address(), Threads());
    }
    pool = std::move(other);
  }
  for (int64_t piece = capacity(); piece < pieces; ++piece) free_.insert(free_.end(), piece);
  numbers_.resize(pieces);
}

std::shared_ptr<int64_t> PieceStore::take_piece() {
  const int64_t piece = free_.extract(free_.begin()).value();
  numbers_[piece] = new int64_t(piece);
  return {numbers_[piece], [this](const int64_t* number) {
            numbers_[*number] = nullptr;
            free_.insert(*number);
            delete number;
          }};
}

void PieceStore::copy_piece(int64_t from, int64_t to, int64_t length) {
  for (const SlotValue& pool : pools_) {
    const Row any = any_row(pool);
    any.whole(pool.address(), to).write(0, any.whole(pool.address(), from), 0, length);
  }
}

int64_t PieceStore::bytes_to_reserve(const CachedRow& row, int64_t end) const {
  int64_t count = 0;
  for (int64_t i = row.length_ / kLength; i < divide_up(end, kLength); ++i)
    count += i >= std::ssize(row.pieces_) || row.pieces_[i].use_count() > 1 ? 1 : 0;
  return count * piece_bytes_;
}

void PieceStore::reserve(CachedRow& row, int64_t end) {
  if (piece_bytes_ == 0) return;
  if (const int64_t needed = used() + bytes_to_reserve(row, end) / piece_bytes_; needed > capacity()) {
    // Growing copies every entry, and the model must be bound again. Room that the host has never written
    // costs nothing, so the first step is a long one.
    constexpr int64_t kFirstBytes = int64_t{128} << 20;
    constexpr int64_t kMostFirstPieces = 64;
    const int64_t ample = std::max(2 * capacity(), std::min(kFirstBytes / piece_bytes_, kMostFirstPieces));
    const int64_t wanted = needed <= usual_pieces() ? std::min(ample, usual_pieces()) : needed + needed / 2;
    resize(std::max(needed, wanted) + kSparePieces);
  }
  for (int64_t i = row.length_ / kLength; i < divide_up(end, kLength); ++i) {
    if (i == std::ssize(row.pieces_)) row.pieces_.push_back(take_piece());
    if (row.pieces_[i].use_count() == 1) continue;
    std::shared_ptr<int64_t> own = take_piece();
    copy_piece(*row.pieces_[i], *own, row.length_ - i * kLength);
    row.pieces_[i] = std::move(own);
  }
}

void PieceStore::compact() {
  // Pools are not worth moving for less than this.
  constexpr int64_t kLeastBytes = int64_t{16} << 20;
  const int64_t wanted = std::max(usual_pieces(), used() > usual_pieces() ? used() + used() / 2 + 1 : 0);
  if ((capacity() - wanted) * piece_bytes_ < kLeastBytes) return;
  for (int64_t piece = wanted; piece < capacity(); ++piece) {
    if (numbers_[piece] == nullptr) continue;
    const int64_t lower = *free_.begin();
    copy_piece(piece, lower, kLength);
    free_.erase(free_.begin());
    free_.insert(piece);
    std::swap(numbers_[piece], numbers_[lower]);
    *numbers_[lower] = lower;
  }
  resize(wanted);
}

}  // namespace tensorgraft
