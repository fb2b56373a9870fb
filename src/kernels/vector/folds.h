#pragma once

#include <cstddef>
#include <cstdint>

// Loops that reduce each row or each column of a matrix to one number.

namespace tensorgraft {

/// Sums are in doubles, so that squares neither overflow nor vanish. An extreme is NaN if any element is.
struct Fold {
  enum Kind { kSum, kSquares, kLargest, kSmallest } kind = kSum;
  /// A sum is multiplied by this. One of squares may then be replaced by its root.
  double scale = 1;
  bool takes_root = false;
};

/// The rows lie one after another, and are not empty.
void fold_rows(const Fold& fold, const float* matrix, int64_t rows, int64_t columns, float* out);

/// The rows start `stride` apart.
void fold_columns(const Fold& fold, const float* matrix, int64_t rows, int64_t columns, int64_t stride,
                  float* out);

/// out = `scale` times the sum of some rows of floats, which may be unaligned. Given `weights`, each row is
/// multiplied by its own.
void add_picked_rows(const std::byte* const* picked, const float* weights, int64_t rows, int64_t columns,
                     double scale, float* out);

/// The position of each row's first NaN, or else of its first largest or smallest element.
void locate_in_rows(bool largest, const float* matrix, int64_t rows, int64_t columns, int64_t* out);

/// The same down each column, of from 1 to 2^24 rows.
void locate_in_columns(bool largest, const float* matrix, int64_t rows, int64_t columns, int64_t stride,
                       int64_t* out);

}  // namespace tensorgraft
