#include "runtime/plan/arena.h"

#include <algorithm>
#include <iterator>

#include "core/memory/memory.h"
#include "core/threads/fork_safe_mutex.h"

namespace tensorgraft {
namespace {

constexpr size_t kNegligible = size_t{8} << 20;

}  // namespace

std::byte* Arenas::reserve(const MemorySpace& space, size_t bytes) {
  const auto found =
      std::find_if(arenas_.begin(), arenas_.end(), [&](const Arena& a) { return a.space == &space; });
  Arena& arena = found != arenas_.end() ? *found : arenas_.emplace_back(Arena{&space});
  if (bytes > arena.used || !arena.charge) {
    // A run pays for what it uses, whatever earlier runs have left here.
    arena.used = std::max(arena.used, bytes);
    arena.charge.emplace(arena.used);
  }
  if (bytes > arena.capacity) {
    // Sizes that creep up, as in decoding, must not get new memory every time. Spare pages stay untouched.
    const size_t generous = std::max(bytes, arena.capacity + arena.capacity / 2);
    const BudgetScope uncharged(nullptr);
    arena.memory.reset();
    arena.capacity = 0;
    arena.memory = space.allocate_arena(generous);
    arena.capacity = generous;
  }
  return arena.memory.get();
}

void Arenas::uncharge() {
  for (Arena& arena : arenas_) arena.charge.reset();
}

size_t Arenas::bytes_used() const {
  size_t bytes = 0;
  for (const Arena& arena : arenas_) bytes += arena.used;
  return bytes;
}

void Arenas::end_run() {
  constexpr int kPatience = 4;
  uncharge();
  for (Arena& arena : arenas_) {
    arena.small_runs =
        arena.capacity > kNegligible && arena.used < arena.capacity / 4 ? arena.small_runs + 1 : 0;
    arena.used = 0;
  }
  // The large run's other values came from the heap.
  if (std::erase_if(arenas_, [](const Arena& arena) { return arena.small_runs >= kPatience; }) > 0)
    trim_heap();
}

bool Arenas::are_large() const {
  return std::any_of(arenas_.begin(), arenas_.end(), [](const Arena& a) { return a.capacity > kNegligible; });
}

Arenas IdleArenas::take() {
  const std::lock_guard lock(fork_safe_mutex(this));
  if (idle_.empty()) return {};
  Arenas arenas = std::move(idle_.back().arenas);
  idle_.pop_back();
  return arenas;
}

void IdleArenas::put_back(Arenas arenas) {
  // Long enough that a load which rises and falls does not pay for new pages each time.
  constexpr size_t kPatience = 64;
  arenas.end_run();
  std::vector<Idle> stale;
  {
    const std::lock_guard lock(fork_safe_mutex(this));
    idle_.push_back({std::move(arenas), ++runs_});
    const auto fresh = std::find_if(idle_.begin(), idle_.end(),
                                    [&](const Idle& idle) { return runs_ - idle.since < kPatience; });
    std::move(idle_.begin(), fresh, std::back_inserter(stale));
    idle_.erase(idle_.begin(), fresh);
  }
  if (std::any_of(stale.begin(), stale.end(), [](const Idle& idle) { return idle.arenas.are_large(); })) {
    trim_heap();
  }
}

}  // namespace tensorgraft
