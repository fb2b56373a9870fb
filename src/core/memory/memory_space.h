#pragma once

#include <functional>
#include <memory>

#include "core/arrays/shape.h"
#include "core/function_ref.h"
#include "core/threads/threads.h"

namespace tensorgraft {

/// Where buffers live: the host's memory, or a device's. An address in a device's is a number that may be
/// offset but never followed. The work on one memory happens in the order in which it is asked for, and
/// perhaps later. Several runs may use it at once.
class MemorySpace {
 public:
  using Copy = std::function<void(const std::byte* from, std::byte* to, const Threads& threads)>;

  struct Transfer {
    const std::byte* from;
    std::byte* to;
    size_t bytes;
  };

  /// Stands for some work that is asked for again and again, and that reads and writes only this memory.
  class Replay {
   public:
    virtual ~Replay() = default;
    /// Has the work done, by calling `ask` or by repeating what that asked for in an earlier call with the
    /// same `addresses`. Several runs may call it at once.
    virtual void run(std::span<std::byte* const> addresses, FunctionRef<void()> ask) = 0;
  };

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
  virtual void download(std::span<const Transfer> transfers) const = 0;
  /// A copy between two arrays of one shape in this memory, with strides as in StridedCopy.
  virtual Copy plan_copy(DType dtype, IntSpan shape, IntSpan from_strides, IntSpan to_strides) const = 0;
  /// Returns once all that has been asked for is done.
  virtual void wait() const {}
  /// Null if asking again costs no more.
  virtual std::unique_ptr<Replay> make_replay() const { return nullptr; }

  bool is_host() const { return this == &host(); }
  static const MemorySpace& host();
};

}  // namespace tensorgraft
