#pragma once

#include <vector>

#include "runtime/plan/step.h"

namespace tensorgraft {

/// The matrices in the last two axes of an array, numbered along leading axes to which it broadcasts.
class MatrixBatch {
 public:
  MatrixBatch(const Array& array, IntSpan leading);

  /// The strides within a matrix; 0 along an axis of size 1, so that it broadcasts.
  int64_t row_stride() const { return row_stride_; }
  int64_t column_stride() const { return column_stride_; }

  /// Null for an array that has no place.
  template <class T = float>
  T* at(const Frame& frame, int64_t index) const {
    return place_.buffer < 0 ? nullptr : frame.at<T>(place_) + offset_of(index);
  }

  /// In elements.
  int64_t offset_of(int64_t index) const;

 private:
  Place place_;
  Ints sizes_;
  Ints strides_;
  int64_t row_stride_ = 0;
  int64_t column_stride_ = 0;
};

/// The input as it lies if its last axis is contiguous, and otherwise a dense copy.
Array with_contiguous_rows(Binder& binder, size_t input);

/// The output in the order that its reader prefers, provided that this leaves the last axis innermost.
Array output_with_contiguous_rows(Binder& binder);

}  // namespace tensorgraft
