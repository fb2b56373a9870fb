#pragma once

#include <functional>
#include <memory>

#include "core/arrays/shape.h"
#include "core/threads/threads.h"

namespace tensorgraft {

/// Where buffers live: the host's memory, or a device's. An address in a device's is a number that may be
/// offset but never followed. The work on one memory happens in the order in which it is asked for, and
/// perhaps later. Several runs may use it at once.
class MemorySpace {
 public:
  using Copy = std::function<void(const std::byte* from, std::byte* to, const Threads& threads)>;

  MemorySpace() = default;
  MemorySpace(const MemorySpace&) = delete;
  MemorySpace& operator=(const MemorySpace&) = delete;
  virtual ~MemorySpace() = default;

  /// Aligned, and not cleared. Work that is still queued when the last owner lets go must come to no harm.
  virtual std::shared_ptr<std::byte> allocate(size_t bytes) const = 0;
  /// The same for memory that many runs will use.
  virtual std::shared_ptr<std::byte> allocate_arena(size_t bytes) const { return allocate(bytes); }

  /// From the host. The source may change as soon as this returns.
  virtual void upload(const std::byte* from, std::byte* to, size_t bytes) const = 0;
  /// To the host. The bytes are there when this returns.
  virtual void download(const std::byte* from, std::byte* to, size_t bytes) const = 0;
  /// A copy between two arrays of one shape in this memory, with strides as in StridedCopy.
  virtual Copy plan_copy(DType dtype, IntSpan shape, IntSpan from_strides, IntSpan to_strides) const = 0;
  /// Returns once all that has been asked for is done.
  virtual void wait() const {}

  bool is_host() const { return this == &host(); }
  static const MemorySpace& host();
};

}  // namespace tensorgraft
