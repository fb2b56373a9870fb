#pragma once

#include <list>
#include <mutex>
#include <span>

#include "gpu/cuda/queue.h"

namespace tensorgraft::gpu::cuda {

/// Copies between the host and a device by way of pinned memory. A copy to or from any other memory would
/// make the driver wait for the stream, where nothing could stop it. Threads may share it.
class Staging {
 public:
  explicit Staging(const Queue& queue) : queue_(&queue) {}

  void upload(const std::byte* from, std::byte* to, size_t bytes);
  void download(std::span<const MemorySpace::Transfer> transfers);

 private:
  /// Is filled from the front, and emptied only once the GPU has passed `last_use`.
  struct Block {
    std::byte* bytes = nullptr;
    size_t used = 0;
    Event last_use;
  };

  /// Blocks that one thread has to itself. No lock is held meanwhile.
  class Loan {
   public:
    explicit Loan(Staging& staging) : staging_(&staging) {}
    Loan(const Loan&) = delete;
    Loan& operator=(const Loan&) = delete;
    ~Loan();

    /// Room in the last of the blocks, which is a new one if need be.
    std::byte* take(size_t bytes);
    const Event& last_use() const { return blocks_.back().last_use; }
    size_t count() const { return blocks_.size(); }

   private:
    void add_block(size_t bytes);

    Staging* staging_;
    std::list<Block> blocks_;
  };

  const Queue* queue_;
  std::mutex mutex_;
  std::list<Block> idle_;  ///< The last is the most recently used.
};

}  // namespace tensorgraft::gpu::cuda
