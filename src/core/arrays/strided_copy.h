#pragma once

#include <cstddef>

#include "core/arrays/loop_nest.h"
#include "core/threads/threads.h"

namespace tensorgraft {

/// A copy between two strided arrays of one shape, planned once and run any number of times. Strides are
/// in elements; the source's may be zero or negative.
class StridedCopy {
 public:
  StridedCopy() = default;
  StridedCopy(DType dtype, IntSpan shape, IntSpan from_strides, IntSpan to_strides);

  void operator()(const std::byte* from, std::byte* to, const Threads& threads = Threads()) const;

 private:
  template <class T>
  void copy(const T* from, T* to, const Threads& threads) const;

  struct Axis {
    int64_t size = 1;
    int64_t from = 0;
    int64_t to = 0;
  };

  DType dtype_ = DType::kUndefined;
  /// The axes along which the source and the destination are contiguous, if they differ. They are then
  /// copied in square tiles, and the nest walks the remaining axes.
  Axis read_axis_;
  Axis write_axis_;
  LoopNest nest_;
};

/// Copies `count` contiguous elements of any type, strings included.
void copy_elements(DType dtype, const std::byte* from, std::byte* to, int64_t count);

}  // namespace tensorgraft
