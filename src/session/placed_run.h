#pragma once

#include <string>
#include <vector>

#include "runtime/plan/slot_value.h"
#include "tensorgraft/session.h"

namespace tensorgraft {

/// Takes one run's feeds and results between their public form and the runtime's, where some lie on a GPU.
class PlacedRun {
 public:
  /// Throws if a feed lies on another device than the Session's. The feeds must outlive it.
  PlacedRun(const std::string& device, const PlacedFeeds& feeds, Results results);

  /// For matching and for choosing a program, which follow no address.
  const Feeds& feeds() const { return feeds_; }
  bool results_stay() const { return results_stay_; }

  /// Marks the arguments that came from the device's feeds.
  std::vector<SlotValue> placed(std::vector<SlotValue> arguments) const;
  /// Waits for the device. What is left on it is dense and shares no memory.
  std::vector<Placed> finish(std::vector<SlotValue> results, const Threads& threads) const;

 private:
  const gpu::Device* device_;
  bool results_stay_;
  /// Stands as the owner of the feeds that lie on the device, and so tells them from the others.
  std::shared_ptr<const void> mark_ = std::make_shared<char>();
  Feeds feeds_;
};

}  // namespace tensorgraft
