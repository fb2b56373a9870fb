#pragma once

#include <vector>

#include "runtime/plan/slot_value.h"
#include "runtime/state/row.h"

namespace tensorgraft {

/// Memory for a value that grows in place along one axis, as a Loop's key/value cache does. Each row has its
/// own length and room to spare, so the value is an array with strides that any operator can read. Room that
/// has never been written holds zeros.
class State {
 public:
  State() = default;
  /// A copy of `value`, with room for `capacity` entries in each row. Without `has_rows` it is one row.
  State(const SlotValue& value, int axis, bool has_rows, int64_t capacity, const MemorySpace& memory,
        const Threads& threads);

  int64_t length(int64_t row) const { return lengths_[row]; }
  /// Lowers a row's length, or raises it over what has been written.
  void set_length(int64_t row, int64_t length) { lengths_[row] = length; }

  int64_t capacity() const { return pool_.shape()[axis_]; }
  /// Moves to memory with room for `capacity` entries or more. What lay beyond each row's length is lost.
  void grow(int64_t capacity, const Threads& threads);

  /// Its address may be a device's.
  const Tensor& pool() const { return pool_; }
  SlotValue held_pool() const { return SlotValue::in(*memory_, pool_); }
  /// Valid until the State next changes.
  Row row(int64_t row) const;
  /// The first `length` entries of each row.
  SlotValue view(int64_t length) const;

 private:
  /// A pool of this shape that holds zeros.
  Tensor empty_pool(Shape shape) const;
  Shape shape_for(int64_t length) const;

  int axis_ = 0;
  bool has_rows_ = true;
  const MemorySpace* memory_ = &MemorySpace::host();
  Tensor pool_;
  Ints lengths_;
};

}  // namespace tensorgraft
