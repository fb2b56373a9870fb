#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "core/threads/fork_safe_mutex.h"

namespace tensorgraft {

/// A few immutable items, of which the one unused for longest makes room for a new one. It is safe to
/// use from several threads, and an item that is dropped lives on for whoever still holds it.
template <class Item, size_t kCapacity>
class RecentlyUsed {
 public:
  using Pointer = std::shared_ptr<const Item>;

  /// An item for which `fits` holds, or null.
  template <class Fits>
  Pointer find(Fits fits) {
    const std::lock_guard lock(fork_safe_mutex(this));
    const auto found =
        std::find_if(items_.begin(), items_.end(), [&](const Pointer& item) { return fits(*item); });
    if (found == items_.end()) return nullptr;
    std::rotate(items_.begin(), found, found + 1);
    return items_.front();
  }

  Pointer add(Pointer item) {
    Pointer dropped = item;  // Destroyed once the lock is released.
    const std::lock_guard lock(fork_safe_mutex(this));
    if (items_.size() < kCapacity) items_.emplace_back();
    items_.back().swap(dropped);
    std::rotate(items_.begin(), items_.end() - 1, items_.end());
    return item;
  }

 private:
  std::vector<Pointer> items_;
};

}  // namespace tensorgraft
