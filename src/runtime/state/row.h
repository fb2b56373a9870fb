#pragma once

#include "core/arrays/shape.h"
#include "runtime/plan/slot_value.h"

namespace tensorgraft {

/// One row of a value that grows along an axis, as a list of pieces. A piece is one index of the first axis
/// of a dense pool, such as [pieces, heads, piece length, size].
class Row {
 public:
  /// Describes the pool; `whole` and `listed` give it its memory. Without `has_rows`, it is all one piece.
  Row(DType dtype, IntSpan pool_shape, int axis, bool has_rows = true,
      const MemorySpace& memory = MemorySpace::host());

  /// The row that is one piece, as each row of an ordinary array is.
  Row whole(const std::byte* pool, int64_t piece) const;
  Row listed(const std::byte* pool, const int64_t* pieces) const;

  /// Copies `count` entries to `position` on. They may come from later in the same row, or from another
  /// memory.
  void write(int64_t position, const Row& from, int64_t from_position, int64_t count,
             const Threads& threads = Threads()) const;
  void zero(int64_t position, int64_t count) const;

 private:
  /// Where the entry of the first line is.
  std::byte* at(int64_t position) const;
  int64_t left_in_piece(int64_t position) const { return piece_length_ - position % piece_length_; }

  /// `count` entries of each line within one piece, as bytes.
  SlotValue lines_at(int64_t position, int64_t count) const;

  const MemorySpace* memory_;
  std::byte* pool_ = nullptr;
  const int64_t* pieces_ = nullptr;
  int64_t lines_;  ///< The heads, or whatever else lies between the first axis and the one that grows.
  int64_t piece_length_;
  int64_t entry_bytes_;
};

}  // namespace tensorgraft
