#pragma once

#include <map>
#include <tuple>

#include "core/memory/weight.h"
#include "gpu/device.h"
#include "runtime/plan/slot_value.h"

namespace tensorgraft::gpu {

/// The constants that a program's steps have laid out for themselves on the device. Each is sent once.
class Weights {
 public:
  explicit Weights(const Device& device) : device_(&device) {}

  /// With its axes in this order in memory. Floats are stored as `narrow` if that is given and can hold them.
  SlotValue upload(const WeightPtr& weight, const Ints& order, DType narrow, const Threads& threads);

  size_t bytes() const { return bytes_; }

 private:
  /// A weak pointer, as a weight that has been freed may pass its address on.
  using ByWeight = std::map<std::weak_ptr<const Weight>, SlotValue, std::owner_less<>>;

  const Device* device_;
  std::map<std::pair<Ints, DType>, ByWeight> sent_;
  size_t bytes_ = 0;
};

}  // namespace tensorgraft::gpu
