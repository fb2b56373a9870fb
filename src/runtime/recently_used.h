#pragma once

#include <algorithm>
#include <memory>
#include <mutex>
#include <vector>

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
    const std::lock_guard lock(mutex_);
    const auto found =
        std::find_if(items_.begin(), items_.end(), [&](const Pointer& item) { return fits(*item); });
    if (found == items_.end()) return nullptr;
    std::rotate(items_.begin(), found, found + 1);
    return items_.front();
  }

  Pointer add(Pointer item) {
    const std::lock_guard lock(mutex_);
    if (items_.size() == kCapacity) items_.pop_back();
    items_.insert(items_.begin(), item);
    return item;
  }

 private:
  std::mutex mutex_;
  std::vector<Pointer> items_;
};

}  // namespace tensorgraft
