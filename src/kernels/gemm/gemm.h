#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "core/function_ref.h"
#include "core/threads/threads.h"
#include "kernels/gemm/epilogue.h"
#include "kernels/gemm/panel_regions.h"

namespace tensorgraft {

struct PairedWeights;

/// A sum of floats with more terms than this would drift, and lose the small ones.
inline constexpr int64_t kLongestSum = 1 << 14;

/// A float32 matrix with any strides, in elements. It may be unaligned.
struct MatrixView {
  const void* data = nullptr;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t row_stride = 0;
  int64_t column_stride = 1;
};

/// The right operand of a product, cut into panels of `panel_width()` columns that each lie row after row.
class PackedMatrix {
 public:
  PackedMatrix() = default;
  /// Packs into memory of its own.
  explicit PackedMatrix(const MatrixView& matrix, const Threads& threads = Threads());
  /// Packs into the caller's memory, of `floats_needed`.
  PackedMatrix(const MatrixView& matrix, float* memory, const Threads& threads = Threads());

  /// Refers to memory that is packed already.
  PackedMatrix(const float* packed, int64_t depth, int64_t columns);

  static int64_t floats_needed(int64_t depth, int64_t columns);

  /// Lets products of many rows pair their terms, if the weights allow it. It reads them all once more.
  void allow_pairs(const Threads& threads);
  const PairedWeights* pairs() const { return pairs_.get(); }

  int64_t depth() const { return depth_; }
  int64_t columns() const { return columns_; }
  bool is_finite() const;
  /// Row `k` of the panel that starts at `column`.
  const float* panel(int64_t column, int64_t k = 0) const { return data_ + column * depth_ + k * width_; }

 private:
  std::shared_ptr<std::byte> owned_;
  std::shared_ptr<const PairedWeights> pairs_;
  const float* data_ = nullptr;
  int64_t depth_ = 0;
  int64_t columns_ = 0;
  int64_t width_ = 0;
};

/// c = epilogue(a * b). The rows of `a` and `c` are contiguous, and start their strides apart. `c` must
/// not overlap `a` or the residual.
void gemm(const float* a, int64_t a_stride, int64_t rows, const PackedMatrix& b, float* c, int64_t c_stride,
          const Epilogue& epilogue = {}, const Threads& threads = Threads());

/// One of several products that have the same left operand.
struct SiblingProduct {
  const PackedMatrix* b;
  float* c;
  int64_t c_stride;
  Epilogue epilogue;
  /// Whether the epilogue's residual is a factor and not an addend.
  bool is_gated = false;
  /// Whether a left operand of one row has many zeros, for which `b` need not be read. `b` must be finite.
  bool skips_zeros = false;
};

/// The threads share all the products out at once, and so wait for each other once.
void gemm(const float* a, int64_t a_stride, int64_t rows, std::span<const SiblingProduct> products,
          const Threads& threads, const RowFinisher* finisher = nullptr);

/// For a right operand that is used once: its panels are packed as they are needed, or read in
/// place. Uses `thread_scratch`.
void gemm(const float* a, int64_t a_stride, int64_t rows, const MatrixView& b, float* c, int64_t c_stride,
          const Epilogue& epilogue = {}, const Threads& threads = Threads());

/// A left operand whose rows are each `taps` pieces of equal length that lie anywhere: a convolution's input.
struct GatheredRows {
  int64_t rows = 0;
  int64_t taps = 1;
  /// Sets `table[t * count + i]` to piece t of row `first + i`.
  FunctionRef<void(int64_t first, int64_t count, const float** table)> locate;
  int64_t offset = 0;  ///< Added to each pointer.
};

/// Uses `thread_scratch`.
void gemm(const GatheredRows& a, const PackedMatrix& b, float* c, int64_t c_stride, const Epilogue& epilogue,
          const Threads& threads);

}  // namespace tensorgraft
