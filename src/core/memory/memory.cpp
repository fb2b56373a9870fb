#include "core/memory/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#ifdef TENSORGRAFT_ADDRESS_SANITIZER
#include <sanitizer/asan_interface.h>
#endif

#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <utility>

#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "core/fail.h"
#include "core/memory/budget.h"

namespace tensorgraft {
namespace {

constexpr size_t kHugePage = size_t{2} << 20;

[[noreturn]] void out_of_memory(size_t bytes) { fail("out of memory: cannot allocate {} bytes", bytes); }

std::byte* align_up(void* pointer, size_t alignment) {
  const size_t excess = reinterpret_cast<uintptr_t>(pointer) % alignment;
  return static_cast<std::byte*>(pointer) + (excess == 0 ? 0 : alignment - excess);
}

struct Scratch {
  std::shared_ptr<std::byte> block;
  size_t capacity = 0;
};

thread_local Scratch scratch;

}  // namespace

std::shared_ptr<std::byte> allocate(size_t bytes) {
  Charge charge(bytes);
  // Aligning by hand keeps malloc's per-thread cache, which aligned_alloc bypasses.
  void* block = std::malloc(bytes + kAlignment);
  if (block == nullptr) out_of_memory(bytes);
#ifdef TENSORGRAFT_ADDRESS_SANITIZER
  // The bytes to spare would hide a small overrun.
  ASAN_POISON_MEMORY_REGION(block, bytes + kAlignment);
  ASAN_UNPOISON_MEMORY_REGION(align_up(block, kAlignment), bytes);
#endif
  return {align_up(block, kAlignment), [block, charge = std::move(charge)](std::byte*) { std::free(block); }};
}

std::shared_ptr<std::byte> allocate_pages(size_t bytes) {
  static const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  if (bytes < 16 * page) {
    std::shared_ptr<std::byte> block = allocate(bytes);
    std::memset(block.get(), 0, bytes);
    return block;
  }
  Charge charge(bytes);
  const bool huge = bytes >= kHugePage;
  const size_t mapped = bytes + (huge ? kHugePage : 0);
  void* block = mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (block == MAP_FAILED) out_of_memory(bytes);
  std::byte* start = align_up(block, huge ? kHugePage : page);
#ifdef MADV_HUGEPAGE
  // Whole huge pages only: a partly used one would be resident in full.
  if (huge) madvise(start, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
#endif
  return {start, [block, mapped, charge = std::move(charge)](std::byte*) { munmap(block, mapped); }};
}

std::byte* thread_scratch(size_t bytes) {
  // It outlives the run, so it is held against the limit but not charged.
  if (bytes > kHugePage) require_memory(bytes);
  if (bytes > scratch.capacity) {
    const BudgetScope uncharged(nullptr);
    scratch = {};
    scratch = {allocate(bytes), bytes};
  }
  return scratch.block.get();
}

void trim_thread_scratch() {
  // Work that needs more takes far longer than new pages do.
  constexpr size_t kLargestKept = size_t{8} << 20;
  if (scratch.capacity > kLargestKept) scratch = {};
}

ScratchKeeper::ScratchKeeper()
    : block_(std::move(scratch.block)), capacity_(std::exchange(scratch.capacity, 0)) {}

ScratchKeeper::~ScratchKeeper() { scratch = {std::move(block_), capacity_}; }

void trim_heap() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

}  // namespace tensorgraft
