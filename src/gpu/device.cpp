#include "gpu/device.h"

#include <unistd.h>

#include <bit>
#include <utility>

#include "core/fail.h"
#include "gpu/kernel_cache.h"

namespace tensorgraft::gpu {
namespace {

/// One of eight sizes for each power of two, so that a value which grows slowly finds its block again.
size_t block_size(size_t bytes) {
  constexpr size_t kSmallest = 256;
  const size_t step = std::max(kSmallest, std::bit_floor(bytes) / 8);
  return std::max(kSmallest, (bytes + step - 1) / step * step);
}

}  // namespace

Device::Device(Facts facts) : facts_(std::move(facts)), process_(getpid()) {}

bool Device::is_in_forked_child() const { return getpid() != process_; }

void Device::check_process() const {
  if (!is_in_forked_child()) return;
  fail(ErrorKind::kUnsupported,
       "{} cannot be used after a fork, as the parent process had opened it; start processes with the "
       "'spawn' method, or open the device only in the child",
       facts_.name);
}

std::byte* Device::reserve_or_fail(size_t bytes) const {
  ++counts_.allocations;
  if (std::byte* address = reserve(bytes)) return address;
  std::multimap<size_t, std::byte*> spare;
  {
    const std::lock_guard lock(spare_mutex_);
    spare.swap(spare_);
    spare_bytes_ = 0;
  }
  for (const auto& [size, address] : spare) release(address);
  if (std::byte* address = spare.empty() ? nullptr : reserve(bytes)) return address;
  fail(
      "{} is out of memory: it cannot give {} more MiB, and has {} MiB in all; use a smaller batch or a "
      "lower "
      "precision, or free what else is using it",
      facts_.name, (bytes >> 20) + 1, facts_.memory_bytes >> 20);
}

std::shared_ptr<std::byte> Device::allocate_arena(size_t bytes) const {
  check_process();
  return {reserve_or_fail(std::max<size_t>(bytes, 1)), [this](std::byte* address) {
            if (!is_in_forked_child()) release(address);
          }};
}

std::shared_ptr<std::byte> Device::allocate(size_t bytes) const {
  check_process();
  const size_t most_spare = facts_.memory_bytes / 32;
  if (bytes > most_spare) return allocate_arena(bytes);
  const size_t size = block_size(bytes);
  std::byte* address = nullptr;
  {
    const std::lock_guard lock(spare_mutex_);
    if (const auto found = spare_.find(size); found != spare_.end()) {
      address = spare_.extract(found).mapped();
      spare_bytes_ -= size;
    }
  }
  // There is one queue, so whatever the next owner asks for comes after the last one's work.
  return {address != nullptr ? address : reserve_or_fail(size), [this, size, most_spare](std::byte* block) {
            if (is_in_forked_child()) return;
            const std::lock_guard lock(spare_mutex_);
            while (spare_bytes_ + size > most_spare && !spare_.empty()) {
              const auto largest = spare_.extract(std::prev(spare_.end()));
              spare_bytes_ -= largest.key();
              release(largest.mapped());
            }
            spare_.emplace(size, block);
            spare_bytes_ += size;
          }};
}

const Kernel& Device::kernel(const KernelSource& source) const {
  check_process();
  {
    const std::lock_guard lock(kernels_mutex_);
    if (const auto found = kernels_.find(source.text); found != kernels_.end()) return *found->second;
  }
  // Compiling takes long, and other threads may be binding with kernels that are ready.
  const CachedBinary cached(facts_.compiler + '\n' + source.text);
  const auto from_cache = [&]() -> std::unique_ptr<Kernel> {
    try {
      const std::optional<std::string> binary = cached.read();
      return binary ? load(source.name, *binary) : nullptr;
    } catch (const Error&) {
      // If the cause is not the binary, loading a new one will meet it again.
      return nullptr;
    }
  };
  std::unique_ptr<Kernel> made = from_cache();
  if (!made) {
    cached.in_turn([&] {
      // Whoever had the turn before may have compiled it.
      made = from_cache();
      if (made) return;
      ++counts_.compilations;
      const std::string binary = compile(source);
      made = load(source.name, binary);
      cached.write(binary);
    });
  }
  const std::lock_guard lock(kernels_mutex_);
  return *kernels_.try_emplace(source.text, std::move(made)).first->second;
}

}  // namespace tensorgraft::gpu
