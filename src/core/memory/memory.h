#pragma once

#include <cstddef>
#include <memory>

namespace tensorgraft {

/// A cache line, which is also the widest vector.
inline constexpr size_t kAlignment = 64;

/// Aligned heap memory, not cleared. Throws an Error if the system or the thread's Budget has too little.
std::shared_ptr<std::byte> allocate(size_t bytes);

/// Zeroed memory straight from the system, on huge pages where it can be: for arenas and packed weights.
std::shared_ptr<std::byte> allocate_pages(size_t bytes);

/// Aligned memory of the calling thread, valid until that thread's next call.
std::byte* thread_scratch(size_t bytes);

/// Frees the calling thread's scratch memory if it is large. Its last user must have finished.
void trim_thread_scratch();

/// While it lives, what `thread_scratch` last gave the thread stays valid, and further calls get other
/// memory.
class ScratchKeeper {
 public:
  ScratchKeeper();
  ScratchKeeper(const ScratchKeeper&) = delete;
  ScratchKeeper& operator=(const ScratchKeeper&) = delete;
  ~ScratchKeeper();

 private:
  std::shared_ptr<std::byte> block_;
  size_t capacity_;
};

/// Asks the C library to give the system back what has been freed. It may take milliseconds.
void trim_heap();

}  // namespace tensorgraft
