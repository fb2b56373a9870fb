#include "runtime/state/fed_rows.h"

#include <algorithm>

namespace tensorgraft {

FedRows::FedRows(const PieceStore& store, const FedStates::Group& group, std::vector<CachedRow*> rows,
                 int64_t length, int64_t end, bool is_copied)
    : store_(&store), group_(&group), rows_(std::move(rows)), length_(length), end_(end) {
  for (const CachedRow* row : rows_) pieces_.push_back(row->pieces());
  if (is_copied) update_copy();
}

bool FedRows::suits(const PieceStore& store, const FedStates::Group& group) {
  return group.takes_pieces && std::ranges::equal(group.feeds, store.pools(),
                                                  [](const FedStates::Feed& feed, const SlotValue& pool) {
                                                    return feed.memory == &pool.memory();
                                                  });
}

SlotValue FedRows::stand_in(const SlotValue& pool, int64_t rows, int64_t length) {
  const Tensor& tensor = pool.datum.tensor();
  Shape shape = {rows, tensor.shape()[1], length, tensor.shape()[3]};
  return SlotValue::in(pool.memory(),
                       Tensor::borrow(tensor.dtype(), std::move(shape), pool.address(), tensor.owner()),
                       Ints(4));
}

void FedRows::update_copy() {
  const int64_t count = std::ssize(rows_);
  copy_ = rows_[0]->copy.states;
  bool is_theirs = copy_ && copy_->front().pool().shape()[0] == count;
  for (int64_t i = 0; i < count; ++i)
    is_theirs = is_theirs && rows_[i]->copy.states == copy_ && rows_[i]->copy.row == i;
  for (size_t i = 0; is_theirs && i < copy_->size(); ++i)
    is_theirs =
        end_ <= (*copy_)[i].capacity() && &(*copy_)[i].held_pool().memory() == group_->feeds[i].memory;
  if (!is_theirs) {
    for (CachedRow* row : rows_) row->copy = {};
    // An odd capacity keeps the heads from sharing cache sets.
    const int64_t capacity = end_ == length_ ? end_ : (end_ + end_ / 2 + 64) | 1;
    copy_ = std::make_shared<std::vector<State>>();
    for (size_t i = 0; i < group_->feeds.size(); ++i) {
      copy_->emplace_back(stand_in(store_->pools()[i], count, 0), FedStates::kAxis, /*has_rows=*/true,
                          capacity, *group_->feeds[i].memory, Threads());
    }
  }
  for (int64_t row = 0; row < count; ++row) {
    const int64_t done = rows_[row]->copy.length;
    const int64_t length = rows_[row]->length();
    for (size_t i = 0; i < copy_->size(); ++i)
      (*copy_)[i].row(row).write(done, store_->row(i, pieces_[row]), done, length - done);
    rows_[row]->copy = {copy_, row, length};
  }
}

Tensor FedRows::table() const {
  const int64_t width = copy_ ? 1 : divide_up(end_, PieceStore::kPieceLength);
  Tensor table(DType::kInt64, {std::ssize(rows_), 1, 1, width + 1});
  int64_t* to = table.data<int64_t>().data();
  for (int64_t row = 0; row < std::ssize(rows_); ++row) {
    const Ints& pieces = pieces_[row];
    // Nothing beyond a row's end counts, but a device may fetch it.
    for (int64_t i = 0; i < width; ++i) *to++ = copy_ ? row : pieces[std::min(i, std::ssize(pieces) - 1)];
    *to++ = rows_[row]->length();
  }
  return table;
}

void FedRows::pass(std::vector<SlotValue>& arguments, bool is_open, const Ints& ends) const {
  const int64_t count = std::ssize(rows_);
  arguments.reserve(arguments.size() + group_->feeds.size() + 2);
  if (is_open) arguments.insert(arguments.end(), {{table()}, {Tensor::of({count, 1, 1, 1}, ends)}});
  for (size_t i = 0; i < group_->feeds.size(); ++i) {
    const FedStates::Feed& feed = group_->feeds[i];
    const SlotValue& pool = store_->pools()[i];
    arguments[feed.input] = copy_ ? (*copy_)[i].view(length_) : stand_in(pool, count, length_);
    if (feed.takes_pool) arguments.push_back(copy_ ? (*copy_)[i].held_pool() : pool);
  }
}

void FedRows::keep(size_t feed, int64_t row, int64_t start, int64_t position, int64_t count,
                   const Tensor& present) const {
  if (!copy_) return;
  const Row from = present.defined()
                       ? Row(present.dtype(), present.shape(), FedStates::kAxis).whole(present.bytes(), row)
                       : (*copy_)[feed].row(row);
  store_->row(feed, pieces_[row]).write(start, from, position, count);
}

}  // namespace tensorgraft
