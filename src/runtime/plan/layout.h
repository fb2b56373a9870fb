#pragma once

#include <optional>

#include "core/arrays/shape.h"

namespace tensorgraft {

/// How a value's elements lie in memory. Strides are in elements, and may be zero or negative.
struct Layout {
  DType dtype = DType::kUndefined;
  Ints shape;
  Ints strides;

  int rank() const { return static_cast<int>(shape.size()); }
  int64_t size() const { return element_count(shape); }
  /// Whether these are its strides, leaving aside the axes of size 1.
  bool has_strides(IntSpan wanted) const;
  /// The stretch of memory that holds it, in elements from the first one's place.
  struct Reach {
    int64_t first;
    int64_t end;

    int64_t size() const { return end - first; }
  };
  Reach reach() const;
  /// The axes from the outermost in memory to the innermost.
  Ints order() const;
  /// If the axes from `first` up to `last` can be walked as one, the stride of that walk.
  std::optional<int64_t> merged_stride(int first, int last) const;
  /// The strides under which the same memory has another shape, if there are any.
  std::optional<Ints> reshaped_strides(IntSpan new_shape) const;
};

/// The order 0, 1, 2...
Ints row_major(int rank);
/// The order of an image with its channels, axis 1, innermost.
Ints channels_last(int rank);
/// The strides of a gapless array whose axes lie in this order.
Ints strides_in_order(IntSpan shape, IntSpan order);
/// values[order[0]], values[order[1]]...
Ints permuted(IntSpan values, IntSpan order);

}  // namespace tensorgraft
