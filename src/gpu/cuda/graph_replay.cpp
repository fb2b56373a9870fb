#include "gpu/cuda/graph_replay.h"

#include <algorithm>
#include <vector>

#include "runtime/recently_used.h"

namespace tensorgraft::gpu::cuda {
namespace {

/// Making a graph costs as much as some runs without one. So sizes and addresses that come only once get
/// none, and neither do more addresses than are remembered.
class GraphReplay final : public MemorySpace::Replay {
 public:
  explicit GraphReplay(const Queue& queue) : queue_(&queue) {}

  void run(std::span<std::byte* const> addresses, FunctionRef<void()> ask) override {
    const Queue::Entry entry(*queue_);
    const auto known =
        recent_.find([&](const Known& other) { return std::ranges::equal(other.addresses, addresses); });
    if (!known) {
      recent_.add(std::make_shared<const Known>(addresses));
      return ask();
    }
    const Queue::Graph graph = graph_of(*known, ask);
    // Work that could not be captured has not been done, and any real fault in it now shows.
    graph ? queue_->launch(graph) : ask();
  }

 private:
  struct Known {
    explicit Known(std::span<std::byte* const> seen) : addresses(seen.begin(), seen.end()) {}

    std::vector<std::byte*> addresses;
    mutable std::mutex mutex;
    mutable Queue::Graph graph;
    /// Another library spoils a capture if it waits for the whole device meanwhile, so there are several.
    mutable int attempts_left = 3;
  };

  Queue::Graph graph_of(const Known& known, FunctionRef<void()> ask) const {
    const std::lock_guard lock(known.mutex);
    if (!known.graph && known.attempts_left > 0) {
      --known.attempts_left;
      known.graph = queue_->capture(ask);
    }
    return known.graph;
  }

  const Queue* queue_;
  RecentlyUsed<Known, 16> recent_;
};

}  // namespace

std::unique_ptr<MemorySpace::Replay> make_graph_replay(const Queue& queue) {
  return std::make_unique<GraphReplay>(queue);
}

}  // namespace tensorgraft::gpu::cuda
