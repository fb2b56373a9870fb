#include "ops/prepared.h"

#include <utility>

#include "core/threads/fork_safe_mutex.h"

namespace tensorgraft {

void Preparations::admit(const Block& main) {
  main.for_each_node([&](const Node& node) { entries_.try_emplace(&node); });
}

Preparations::Made Preparations::get(const Node& node, int variant, FunctionRef<Made()> make) {
  const auto found = entries_.find(&node);
  // The nodes of an expansion last for one run, and others may get their addresses.
  if (found == entries_.end()) return make();
  Entry& entry = found->second;
  {
    const std::lock_guard lock(fork_safe_mutex(&entry));
    if (entry.made && entry.variant == variant) return entry.made;
  }
  Entry other = {variant, make()};
  const std::lock_guard lock(fork_safe_mutex(&entry));
  std::swap(entry, other);
  return entry.made;
}

}  // namespace tensorgraft
