#pragma once

#include "cpu/weight_store.h"
#include "runtime/backend.h"

namespace tensorgraft {

/// SIMD kernels on the host's threads and memory.
class CpuBackend final : public Backend {
 public:
  /// Products are rounded to bfloat16 only if that is allowed and this CPU multiplies those faster.
  explicit CpuBackend(bool allows_bfloat16);

  std::string name() const override { return "cpu"; }
  const MemorySpace& memory() const override { return MemorySpace::host(); }
  bool takes(const Node& /*node*/) const override { return true; }
  Rules rules(Placement& placement) const override;
  Lowered lower(const Node& node, const Threads& threads) override;
  size_t weight_bytes() const override { return store_.bytes(); }
  const Routines* routines() const override;

  const WeightStore& store() const { return store_; }

 private:
  WeightStore store_;
};

}  // namespace tensorgraft
