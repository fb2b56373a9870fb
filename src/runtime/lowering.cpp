#include "runtime/lowering.h"

#include "ops/fused_activation.h"
#include "ops/inference.h"

namespace tensorgraft {

#define TENSORGRAFT_FAMILY(name) void add_##name##_steps(StepTable&);
#include "step_families.inc"
#undef TENSORGRAFT_FAMILY

WeightPtr Lowering::constant(size_t input, DType dtype) const {
  if (!has_input(input)) return nullptr;
  const WeightPtr& weight = node().input(input)->constant();
  return weight && weight->dtype() == dtype && weight->size() > 0 ? weight : nullptr;
}

Activation Lowering::fused_activation() const {
  return op().domain == kOwnDomain ? tensorgraft::fused_activation(*this) : Activation();
}

void StepTable::add(std::string_view type, std::string_view domain, Lower lower) {
  entries_.push_back({std::string(type), std::string(domain), lower});
}

std::unique_ptr<Step> StepTable::lower(Lowering& lowering) {
  static const StepTable* const table = [] {
    auto* filled = new StepTable;
#define TENSORGRAFT_FAMILY(name) add_##name##_steps(*filled);
#include "step_families.inc"
#undef TENSORGRAFT_FAMILY
    return filled;
  }();
  for (const Entry& entry : table->entries_) {
    if (!lowering.node().is(entry.type, entry.domain)) continue;
    if (std::unique_ptr<Step> step = entry.lower(lowering)) return step;
  }
  return nullptr;
}

}  // namespace tensorgraft
