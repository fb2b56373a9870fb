#pragma once

#include <vector>

#include "runtime/plan/slot_value.h"
#include "runtime/state/row.h"

namespace tensorgraft {

/// Memory for a value that grows in place along one axis, as a key/value cache does. Each row has its own
/// length, and is a list of pieces of one pool. Room that has never been written holds zeros.
///
/// The pieces are either short, so that rows come, go and share a prefix without a copy, or else one for each
/// row. Only then can the value be viewed as an array, and so be read by any operator.
class State {
 public:
  /// As many keys as attention takes at a time.
  static constexpr int64_t kPieceLength = 96;

  State() = default;
  /// Empty rows in short pieces, for values like `shape` but for their length. The first axis is the rows.
  State(DType dtype, const Shape& shape, int axis);
  /// A copy of `value`, with one piece of `capacity` entries for each row. Without `has_rows` it is one row.
  State(const SlotValue& value, int axis, bool has_rows, int64_t capacity, const MemorySpace& memory,
        const Threads& threads);

  /// Has the pool lie in that memory from now on. At first, short pieces lie in the host's.
  void move_to(const MemorySpace& memory);

  int64_t length(int64_t row) const { return lengths_[row]; }
  /// Lowers a row's length, or raises it over what was written in the room that `reserve` gave.
  void set_length(int64_t row, int64_t length) { lengths_[row] = length; }
  /// Gives the row memory of its own from its length up to `end`.
  void reserve(int64_t row, int64_t end);
  /// Empties a row, and frees its pieces for the others.
  void clear(int64_t row);
  /// Makes a row the first `length` entries of another row. Only a State of one piece a row copies them.
  void share(int64_t row, int64_t source, int64_t length);

  bool has_short_pieces() const { return has_short_pieces_; }
  int64_t piece_length() const { return pool_.shape()[axis_]; }
  /// From now on each row is one piece of `capacity` entries or more. What lay beyond its length is lost.
  void make_rows_whole(int64_t capacity = 0, const Threads& threads = Threads());

  /// Its address may be a device's.
  const Tensor& pool() const { return pool_; }
  SlotValue held_pool() const { return SlotValue::in(*memory_, pool_); }
  /// Valid until the State next changes.
  Row row(int64_t row) const;
  /// The pieces that hold the first `length` entries of some rows, each list followed by the row's length,
  /// as int64 [count, 1, 1, pieces + 1].
  Tensor table(int64_t first_row, int64_t count, int64_t length) const;
  /// The same entries as an array. For short pieces it has only the shape, and one element stands for all.
  SlotValue view(int64_t first_row, int64_t count, int64_t length) const;

 private:
  Row any_row() const { return {pool_.dtype(), pool_.shape(), axis_, has_rows_, *memory_}; }
  /// A pool of this shape that holds zeros.
  Tensor empty_pool(Shape shape) const;
  Shape shape_for(int64_t pieces, int64_t length) const;
  /// If the pool has to grow, it makes room for every row to reach `end`.
  int64_t take_piece(int64_t end);

  int axis_ = 0;
  bool has_rows_ = true;
  const MemorySpace* memory_ = &MemorySpace::host();
  Tensor pool_;
  Ints lengths_;
  bool has_short_pieces_ = false;
  // These three are for short pieces.
  std::vector<Ints> pieces_;  ///< Of each row.
  Ints users_;                ///< How many rows have each piece.
  Ints free_;
};

}  // namespace tensorgraft
