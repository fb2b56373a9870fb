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

  /// A dense copy of a tensor in that memory.
  static SlotValue upload(const Tensor& tensor, const MemorySpace& memory);
  /// The value in the host's memory, copied if need be.
  SlotValue on_host(const Threads& threads = Threads()) const {
    return device != nullptr ? SlotValue{dense(threads)} : *this;
  }
  /// The value as the rest of the library knows it, copied if need be.
  Datum dense(const Threads& threads = Threads()) const;
};

}  // namespace tensorgraft
