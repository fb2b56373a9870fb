#pragma once

#include <memory>
#include <set>
#include <vector>

#include "runtime/state/state.h"

namespace tensorgraft {

/// The entries of one text in a PieceStore, which must outlive it. Rows share pieces without copying them.
class CachedRow {
 public:
  int64_t length() const { return length_; }
  /// Raises the length over entries that have been written.
  void extend(int64_t count) { length_ += count; }
  /// Forgets all but the first `length` entries, if it has more.
  void shorten(int64_t length);
  /// Another row, with the first `length` entries of this one.
  CachedRow prefix(int64_t length) const;

  /// The numbers of its pieces. They hold until the store is compacted.
  Ints pieces() const;

  /// A row's copy in States, for a model that needs its rows as an array.
  struct Copy {
    std::shared_ptr<std::vector<State>> states;
    int64_t row = 0;
    int64_t length = 0;  ///< How many entries are up to date.
  };
  Copy copy;

 private:
  friend class PieceStore;

  std::vector<std::shared_ptr<int64_t>> pieces_;
  int64_t length_ = 0;
};

/// The memory of a model's key/value cache: a pool [pieces, heads, piece length, size] for each layer's keys
/// and for its values. A row has the same pieces in every pool. What has not been written holds anything. It
/// and its rows are for one thread at a time.
class PieceStore {
 public:
  /// As many keys as attention takes at a time.
  static constexpr int64_t kPieceLength = 96;

  PieceStore() = default;
  PieceStore(const PieceStore&) = delete;
  PieceStore& operator=(const PieceStore&) = delete;

  /// Comes before any row has a piece.
  void add_pool(DType dtype, int64_t heads, int64_t size, const MemorySpace& memory);
  const std::vector<SlotValue>& pools() const { return pools_; }
  /// Those pieces of one pool. It is valid until the store next changes.
  Row row(size_t pool, const Ints& pieces) const;

  /// Gives the row memory of its own from its length up to `end`.
  void reserve(CachedRow& row, int64_t end);
  /// How much that would add to `used_bytes`.
  int64_t bytes_to_reserve(const CachedRow& row, int64_t end) const;
  int64_t used_bytes() const { return used() * piece_bytes_; }

  /// The pools grow beyond this only by need, and `compact` brings them back.
  void set_usual_bytes(int64_t bytes) { usual_bytes_ = bytes; }
  int64_t usual_bytes() const { return usual_bytes_; }
  /// Gives back the memory that a busy time has left unused.
  void compact();

 private:
  int64_t capacity() const { return std::ssize(numbers_); }
  int64_t used() const { return capacity() - std::ssize(free_); }
  int64_t usual_pieces() const { return usual_bytes_ / std::max<int64_t>(piece_bytes_, 1); }
  std::shared_ptr<int64_t> take_piece();
  void copy_piece(int64_t from, int64_t to, int64_t length);
  /// No piece from `pieces` on may be in use.
  void resize(int64_t pieces);

  std::vector<SlotValue> pools_;
  int64_t piece_bytes_ = 0;
  int64_t usual_bytes_ = INT64_MAX;
  std::vector<int64_t*> numbers_;  ///< For each piece, where its rows read its number; null if it is free.
  std::set<int64_t> free_;         ///< The lowest is taken first, so that the rest need not be resident.
};

}  // namespace tensorgraft
