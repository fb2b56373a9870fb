#include "gpu/cuda/staging.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "core/arrays/shape.h"
#include "core/threads/watch.h"

namespace tensorgraft::gpu::cuda {
namespace {

/// Large enough for the bus's full speed, and small enough that the host copies one while the GPU copies the
/// next.
constexpr size_t kBlockBytes = size_t{4} << 20;
/// With so many waiting for the GPU, an upload waits too rather than pin more memory.
constexpr size_t kMostBlocks = 16;
constexpr int64_t kCacheLine = 64;

}  // namespace

Staging::Loan::~Loan() {
  const std::lock_guard lock(staging_->mutex_);
  staging_->idle_.splice(staging_->idle_.end(), blocks_);
}

std::byte* Staging::Loan::take(size_t bytes) {
  if (blocks_.empty() || blocks_.back().used + bytes > kBlockBytes) add_block(bytes);
  Block& block = blocks_.back();
  std::byte* const room = block.bytes + block.used;
  block.used += round_up(static_cast<int64_t>(bytes), kCacheLine);
  return room;
}

void Staging::Loan::add_block(size_t bytes) {
  std::list<Block>& idle = staging_->idle_;
  std::unique_lock lock(staging_->mutex_);
  if (!idle.empty() && idle.back().used + bytes <= kBlockBytes)
    return blocks_.splice(blocks_.end(), idle, std::prev(idle.end()));
  const bool oldest_is_free = !idle.empty() && idle.front().last_use.has_passed();
  if (oldest_is_free || idle.size() >= kMostBlocks) {
    blocks_.splice(blocks_.end(), idle, idle.begin());
    lock.unlock();
    if (!oldest_is_free) {
      ++staging_->queue_->device().counts().waits;
      last_use().wait();
    }
    blocks_.back().used = 0;
    return;
  }
  lock.unlock();
  std::list<Block> fresh(1);
  void* pinned = nullptr;
  driver().allocate_pinned(&pinned, kBlockBytes, 0);
  fresh.back().bytes = static_cast<std::byte*>(pinned);
  blocks_.splice(blocks_.end(), fresh);
}

void Staging::upload(const std::byte* from, std::byte* to, size_t bytes) {
  const Queue::Entry entry(*queue_);
  StreamObject* const stream = queue_->stream();
  ++queue_->device().counts().uploads;
  for (size_t done = 0; done < bytes; done += kBlockBytes) {
    const size_t part = std::min(kBlockBytes, bytes - done);
    pace(static_cast<int64_t>(part));
    Loan loan(*this);
    std::byte* const pinned = loan.take(part);
    std::memcpy(pinned, from + done, part);
    driver().upload(address_of(to + done), pinned, part, stream);
    loan.last_use().record(stream);
  }
}

void Staging::download(std::span<const MemorySpace::Transfer> transfers) {
  struct Arrival {
    const Event* event;
    MemorySpace::Transfer to_caller;
  };

  const Queue::Entry entry(*queue_);
  StreamObject* const stream = queue_->stream();
  queue_->device().counts().downloads += std::ssize(transfers);
  size_t next = 0;
  size_t done = 0;  // Of the next transfer.
  // All but the largest downloads take one round.
  while (next < transfers.size()) {
    Loan loan(*this);
    std::vector<Arrival> arrivals;
    while (next < transfers.size() && loan.count() < kMostBlocks) {
      const auto& [from, to, bytes] = transfers[next];
      if (const size_t part = std::min(kBlockBytes, bytes - done); part > 0) {
        std::byte* const pinned = loan.take(part);
        driver().download(pinned, address_of(from + done), part, stream);
        loan.last_use().record(stream);
        arrivals.push_back({&loan.last_use(), {pinned, to + done, part}});
        done += part;
      }
      if (done < bytes) continue;
      ++next;
      done = 0;
    }
    if (!arrivals.empty()) ++queue_->device().counts().waits;
    for (const auto& [event, copy] : arrivals) {
      event->wait();
      std::memcpy(copy.to, copy.from, copy.bytes);
    }
  }
}

}  // namespace tensorgraft::gpu::cuda
