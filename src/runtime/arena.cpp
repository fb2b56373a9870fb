#include "runtime/arena.h"

#include <algorithm>

#include "core/memory.h"

namespace tensorgraft {

std::byte* Arena::reserve(size_t bytes) {
  used_ = std::max(used_, bytes);
  if (bytes > capacity_) {
    // Sizes that creep up, as in decoding, must not get new memory every time. Spare pages stay untouched.
    const size_t generous = std::max(bytes, capacity_ + capacity_ / 2);
    memory_.reset();
    capacity_ = 0;
    memory_ = allocate_pages(generous);
    capacity_ = generous;
  }
  return memory_.get();
}

void Arena::end_run() {
  constexpr size_t kNegligible = size_t{8} << 20;
  constexpr int kPatience = 4;
  small_runs_ = capacity_ > kNegligible && used_ < capacity_ / 4 ? small_runs_ + 1 : 0;
  used_ = 0;
  if (small_runs_ == kPatience) *this = {};
}

}  // namespace tensorgraft
