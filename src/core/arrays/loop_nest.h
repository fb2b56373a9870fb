#pragma once

#include <vector>

#include "core/arrays/shape.h"
#include "core/function_ref.h"

namespace tensorgraft {

/// The strides with which an array of `shape` reads as one of `target`: 0 along each broadcast axis.
Ints broadcast_strides(IntSpan shape, IntSpan strides, IntSpan target);
Ints broadcast_strides(IntSpan shape, IntSpan target);

/// Walks several strided arrays over one shape, in row-major order and in runs that are as long as can
/// be: axes of size 1 are dropped, and neighbours that every array steps through evenly are merged.
class LoopNest {
 public:
  /// Gets each array's offset at the start of a run, in elements, and the run's length.
  using Visit = FunctionRef<void(const int64_t* offsets, int64_t length)>;

  LoopNest() = default;
  LoopNest(IntSpan shape, const std::vector<Ints>& strides);

  /// The number of elements.
  int64_t size() const { return size_; }
  /// The merged axes; there is at least one.
  const Ints& shape() const { return shape_; }
  int64_t stride(size_t array, size_t axis) const { return strides_[axis * arrays_ + array]; }
  /// An array's step within a run.
  int64_t inner_stride(size_t array) const { return stride(array, shape_.size() - 1); }

  void for_each_run(Visit visit) const { for_each_run(0, size_, visit); }
  /// Covers only the elements numbered from `begin` up to `end`.
  void for_each_run(int64_t begin, int64_t end, Visit visit) const;

 private:
  size_t arrays_ = 0;
  int64_t size_ = 0;
  Ints shape_;
  Ints strides_;
};

}  // namespace tensorgraft
