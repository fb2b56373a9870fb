#include "core/memory/memory_space.h"

#include <algorithm>

#include "core/arrays/strided_copy.h"
#include "core/memory/memory.h"

namespace tensorgraft {
namespace {

class HostMemory final : public MemorySpace {
 public:
  std::shared_ptr<std::byte> allocate(size_t bytes) const override { return tensorgraft::allocate(bytes); }
  std::shared_ptr<std::byte> allocate_arena(size_t bytes) const override { return allocate_pages(bytes); }

  void upload(const std::byte* from, std::byte* to, size_t bytes) const override {
    std::copy_n(from, bytes, to);
  }
  void download(std::span<const Transfer> transfers) const override {
    for (const auto& [from, to, bytes] : transfers) upload(from, to, bytes);
  }

  Copy plan_copy(DType dtype, IntSpan shape, IntSpan from_strides, IntSpan to_strides) const override {
    return StridedCopy(dtype, shape, from_strides, to_strides);
  }
};

}  // namespace

const MemorySpace& MemorySpace::host() {
  // Never destroyed, as another thread may be running a model when the process exits.
  static const MemorySpace* const memory = new HostMemory;
  return *memory;
}

}  // namespace tensorgraft
