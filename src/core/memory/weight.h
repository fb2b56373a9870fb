#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "tensorgraft/tensor.h"

namespace tensorgraft {

/// A constant tensor that may still lie, unread, in a mapped file. It never changes, so graphs share it.
class Weight {
 public:
  /// Bytes as ONNX stores them: little-endian, perhaps unaligned, with narrow types packed.
  struct Stored {
    std::span<const std::byte> bytes;
    std::shared_ptr<const void> owner;
    bool is_mapped_file = false;  ///< Whether the pages can be dropped and read again.
  };

  explicit Weight(Tensor tensor);
  /// Throws unless the count of bytes fits the type and shape.
  Weight(DType dtype, Shape shape, Stored stored);

  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  int64_t size() const { return size_; }

  /// The elements. Stored bytes are used in place if they can be, and are otherwise copied by each call.
  Tensor tensor() const;

  /// The stored form, or null if the weight was made from a tensor.
  const Stored* stored() const { return tensor_.defined() ? nullptr : &stored_; }

  /// The elements without a copy, perhaps unaligned. Only for types of whole bytes.
  const std::byte* unaligned_bytes() const {
    return tensor_.defined() ? tensor_.bytes() : stored_.bytes.data();
  }

  /// Gives the file's pages back to the system. The weight stays readable.
  void release() const;

 private:
  DType dtype_;
  Shape shape_;
  int64_t size_;
  Tensor tensor_;
  Stored stored_;
};

using WeightPtr = std::shared_ptr<const Weight>;

inline WeightPtr make_weight(Tensor tensor) { return std::make_shared<const Weight>(std::move(tensor)); }

}  // namespace tensorgraft
