#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "core/threads.h"

namespace tensorgraft {

/// A dense matrix of int8 or uint8.
struct ByteMatrix {
  const uint8_t* data = nullptr;
  bool is_signed = false;
  int64_t rows = 0;
  int64_t columns = 0;
};

/// The right operand of an integer product, as int8 in panels of `integer_panel_width()` columns.
class PackedByteMatrix {
 public:
  PackedByteMatrix() = default;
  explicit PackedByteMatrix(const ByteMatrix& matrix, const Threads& threads = Threads());

  int64_t depth() const { return depth_; }
  int64_t columns() const { return columns_; }
  bool was_signed() const { return was_signed_; }
  const int8_t* panel(int64_t column) const {
    return reinterpret_cast<const int8_t*>(data_.get()) + column * (depth_ + depth_ % 2);
  }

 private:
  std::shared_ptr<std::byte> data_;
  int64_t depth_ = 0;
  int64_t columns_ = 0;
  bool was_signed_ = false;
};

/// A value for each row or column, or one for all of them.
template <class T>
struct PerLine {
  const T* data = nullptr;  ///< Null stands for zeros.
  bool repeated = true;

  T operator[](int64_t line) const { return data == nullptr ? 0 : data[repeated ? 0 : line]; }
};

/// The sums of (a - a_zero[row]) * (b - b_zero[column]), and where they go. They are exact, and wrap as
/// int32. A zero point has the signedness of its matrix.
struct IntegerProduct {
  ByteMatrix a;
  PerLine<uint8_t> a_zero;
  PerLine<uint8_t> b_zero;
  int64_t out_stride = 0;

  /// Where the sums go, unless `scaled` is set.
  int32_t* sums = nullptr;
  /// Gets sum * (a_scale * b_scale[column]) + bias[column].
  float* scaled = nullptr;
  float a_scale = 1;
  PerLine<float> b_scale;
  PerLine<float> bias;
};

/// Uses `thread_scratch`.
void integer_gemm(const IntegerProduct& product, const PackedByteMatrix& b,
                  const Threads& threads = Threads());

}  // namespace tensorgraft
