#pragma once

#include "core/memory/memory_space.h"

namespace tensorgraft {

/// A value between segments. It keeps the layout in which it was made.
struct SlotValue {
  /// If there are strides, the tensor gives only the type, the shape and the first element.
  Datum datum;
  Ints strides;  ///< Empty if it is dense.
  /// The device's memory in which the tensor's address lies; null for the host's.
  const MemorySpace* device = nullptr;

  /// A tensor whose address lies in that memory.
  static SlotValue in(const MemorySpace& memory, Tensor tensor, Ints strides = {});
  /// A dense tensor there, whose elements are yet to be written.
  static SlotValue allocate(const MemorySpace& memory, DType dtype, Shape shape);
  /// A copy of one of the host's tensors.
  static SlotValue upload(const Tensor& tensor, const MemorySpace& memory);

  const MemorySpace& memory() const { return device != nullptr ? *device : MemorySpace::host(); }
  std::byte* address() const { return const_cast<std::byte*>(datum.tensor().bytes()); }
  /// A dense copy of a tensor, in any memory.
  SlotValue copied_to(const MemorySpace& target, const Threads& threads = Threads()) const;
  /// The value in that memory, copied if need be.
  SlotValue brought_to(const MemorySpace& target, const Threads& threads = Threads()) const {
    return &memory() == &target || !datum.is_tensor() ? *this : copied_to(target, threads);
  }
  /// The value as the rest of the library knows it, copied if need be.
  Datum dense(const Threads& threads = Threads()) const {
    return strides.empty() && device == nullptr ? datum : copied_to(MemorySpace::host(), threads).datum;
  }
};

}  // namespace tensorgraft
