#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "tensorgraft/dtype.h"

namespace tensorgraft {

using Shape = std::vector<int64_t>;

/// A dense, row-major array. Copies share their elements; `clone` makes new ones.
class Tensor {
 public:
  /// No tensor at all: `defined()` is false.
  Tensor() = default;

  /// A tensor whose elements are yet to be written. Strings start empty.
  Tensor(DType dtype, Shape shape);

  static Tensor zeros(DType dtype, Shape shape);

  /// A copy of `values`, whose count must fit `shape`.
  template <class T>
  static Tensor of(Shape shape, const std::vector<T>& values) {
    Tensor tensor(dtype_of<T>(), std::move(shape));
    tensor.expect_size(values.size());
    T* out = tensor.data<T>().data();
    for (size_t i = 0; i < values.size(); ++i) out[i] = values[i];
    return tensor;
  }

  /// A tensor over the caller's memory, which must be aligned for its type. `owner`, if given, is held
  /// for as long as any copy of the tensor lives.
  static Tensor borrow(DType dtype, Shape shape, const void* data, std::shared_ptr<const void> owner = {});

  bool defined() const { return dtype_ != DType::kUndefined; }
  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  int rank() const { return static_cast<int>(shape_.size()); }
  /// The number of elements.
  int64_t size() const { return size_; }
  size_t byte_size() const { return static_cast<size_t>(size_) * size_of(dtype_); }

  /// The elements. Throws unless `T` is the element type.
  template <class T>
  std::span<const T> data() const {
    expect_dtype(dtype_of<T>());
    return {reinterpret_cast<const T*>(data_), static_cast<size_t>(size_)};
  }
  template <class T>
  std::span<T> data() {
    expect_dtype(dtype_of<T>());
    return {reinterpret_cast<T*>(data_), static_cast<size_t>(size_)};
  }

  const std::byte* bytes() const { return data_; }
  std::byte* bytes() { return data_; }

  /// What keeps the elements alive; null for borrowed memory without an owner.
  const std::shared_ptr<const void>& owner() const { return owner_; }

  /// The same elements under another shape of the same size.
  Tensor reshaped(Shape shape) const;
  Tensor clone() const;

 private:
  void expect_dtype(DType dtype) const;
  void expect_size(size_t size) const;

  DType dtype_ = DType::kUndefined;
  Shape shape_;
  int64_t size_ = 0;
  std::byte* data_ = nullptr;
  std::shared_ptr<const void> owner_;
};

/// What flows along an edge: a tensor, a sequence of tensors, or nothing (an empty optional).
class Datum {
 public:
  Datum() = default;
  Datum(Tensor tensor) : tensor_(std::move(tensor)) {}  // NOLINT(google-explicit-constructor)

  /// A sequence. `dtype` is the type of its elements, which matters when there are none.
  Datum(std::vector<Tensor> sequence, DType dtype);

  bool is_none() const { return !is_tensor() && !is_sequence(); }
  bool is_tensor() const { return tensor_.defined(); }
  bool is_sequence() const { return sequence_ != nullptr; }
  DType dtype() const { return is_sequence() ? sequence_dtype_ : tensor_.dtype(); }

  /// Each throws if the datum is of another kind.
  const Tensor& tensor() const;
  const std::vector<Tensor>& sequence() const;

  /// A sequence's length, one of its tensors, and the sequence with one more or one fewer. None of these
  /// copies the sequence. Each throws if the datum is of another kind or the position is out of range.
  size_t length() const;
  const Tensor& at(size_t position) const;
  Datum inserted(size_t position, const Tensor& tensor) const;
  Datum erased(size_t position) const;

 private:
  struct Sequence;

  const Sequence& checked_sequence() const;

  Tensor tensor_;
  std::shared_ptr<const Sequence> sequence_;
  DType sequence_dtype_ = DType::kUndefined;
};

}  // namespace tensorgraft
