#pragma once

#include <optional>
#include <string>

#include "ir/dim.h"
#include "tensorgraft/tensor.h"

namespace tensorgraft {

/// The most elements of a tensor whose contents inference follows.
inline constexpr int64_t kMostTracked = 64;

/// What is known of a value before it exists. Of a sequence, `dtype` and `shape` describe every element.
struct Type {
  DType dtype = DType::kUndefined;
  std::optional<Dims> shape;
  bool is_sequence = false;
  bool is_optional = false;
  /// The elements of a small integer or bool tensor, in row-major order.
  std::optional<Dims> contents;

  static Type of(DType dtype, Dims shape) { return {dtype, std::move(shape)}; }
  /// The type of a datum, without its contents.
  static Type of(const Datum& datum);

  bool is_tensor() const { return !is_sequence && !is_optional; }
  /// A tensor whose element type and sizes are all known.
  bool is_static() const {
    return is_tensor() && dtype != DType::kUndefined && shape && all_constant(*shape);
  }
  /// The rank, or -1 if it is unknown.
  int rank() const { return shape ? static_cast<int>(shape->size()) : -1; }

  /// "float32[batch,384]"
  std::string text() const;

  bool operator==(const Type& other) const = default;
};

/// Whether inference follows the contents of such a tensor.
bool is_tracked(DType dtype, int64_t size);

/// What holds for a value that has one type or the other.
Type either(const Type& a, const Type& b);

}  // namespace tensorgraft
