#include "runtime/arena.h"

#include <algorithm>
#include <iterator>

#include "core/fork_safe_mutex.h"
#include "core/memory.h"

namespace tensorgraft {
namespace {

constexpr size_t kNegligible = size_t{8} << 20;

}  // namespace

std::byte* Arena::reserve(size_t bytes) {
  if (bytes > used_ || !charge_) {
    // A run pays for what it uses, whatever earlier runs have left here.
    used_ = std::max(used_, bytes);
    charge_.emplace(used_);
  }
  if (bytes > capacity_) {
    // Sizes that creep up, as in decoding, must not get new memory every time. Spare pages stay untouched.
    const size_t generous = std::max(bytes, capacity_ + capacity_ / 2);
    const BudgetScope uncharged(nullptr);
    memory_.reset();
    capacity_ = 0;
    memory_ = allocate_pages(generous);
    capacity_ = generous;
  }
  return memory_.get();
}

void Arena::end_run() {
  constexpr int kPatience = 4;
  small_runs_ = capacity_ > kNegligible && used_ < capacity_ / 4 ? small_runs_ + 1 : 0;
  used_ = 0;
  uncharge();
  if (small_runs_ < kPatience) return;
  *this = {};
  // The large run's other values came from the heap.
  trim_heap();
}

Arena IdleArenas::take() {
  const std::lock_guard lock(fork_safe_mutex(this));
  if (idle_.empty()) return {};
  Arena arena = std::move(idle_.back().arena);
  idle_.pop_back();
  return arena;
}

void IdleArenas::put_back(Arena arena) {
  // Long enough that a load which rises and falls does not pay for new pages each time.
  constexpr size_t kPatience = 64;
  arena.end_run();
  std::vector<Idle> stale;
  {
    const std::lock_guard lock(fork_safe_mutex(this));
    idle_.push_back({std::move(arena), ++runs_});
    const auto fresh = std::find_if(idle_.begin(), idle_.end(),
                                    [&](const Idle& idle) { return runs_ - idle.since < kPatience; });
    std::move(idle_.begin(), fresh, std::back_inserter(stale));
    idle_.erase(idle_.begin(), fresh);
  }
  if (std::any_of(stale.begin(), stale.end(),
                  [](const Idle& idle) { return idle.arena.capacity() > kNegligible; })) {
    trim_heap();
  }
}

}  // namespace tensorgraft
