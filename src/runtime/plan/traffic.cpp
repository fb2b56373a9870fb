#include "runtime/plan/traffic.h"

#include <algorithm>

#include "ops/fused/group.h"
#include "runtime/state/append.h"

namespace tensorgraft {
namespace {

int64_t bytes_in(int64_t elements, DType dtype) { return elements * static_cast<int64_t>(size_of(dtype)); }

/// A Group need not have its members' weights among its inputs.
int64_t weights_within(const Node& group) {
  int64_t bytes = 0;
  for (const Value* constant : body_of_group(group).constants()) {
    if (constant->type.shape)
      bytes += bytes_in(element_count(to_ints(*constant->type.shape)), constant->type.dtype);
  }
  return bytes;
}

}  // namespace

void count_reads(const Plan& plan, const Instruction& instruction, std::span<const Array* const> operands,
                 int64_t elements, Cost& cost) {
  const Node& node = instruction.call.node();
  // The runtime's own operands are whole pools, of which a step reads only what its others describe.
  if (node.is("AppendToCache", kEngineDomain) && operands.size() > AppendInputs::kPool) {
    cost.bytes = 2 * bytes_in(operands[AppendInputs::kAdded]->size(), operands[AppendInputs::kAdded]->dtype);
    return;
  }
  const size_t count = std::min<size_t>(operands.size(), instruction.call.op().most_inputs);
  // An operator that picks elements out reads no more than it writes.
  const bool picks = instruction.call.op().has(kMovement) || node.op.type == "RotaryEmbedding" ||
                     node.op.type == "GatherBlockQuantized";
  for (size_t i = 0; i < count; ++i) {
    if (operands[i] == nullptr || operands[i]->size() == 0) continue;
    const bool is_weight = plan.slots[instruction.operands[i]].constant.defined();
    const int64_t bytes =
        bytes_in(picks ? std::min(elements, operands[i]->size()) : operands[i]->size(),
                 is_weight && cost.is_narrow ? instruction.step->narrow_type() : operands[i]->dtype);
    cost.bytes += bytes;
    cost.weight_bytes += is_weight ? bytes : 0;
  }
  if (is_group(node) && cost.flops > 0 && cost.weight_bytes == 0) {
    cost.weight_bytes = weights_within(node);
    cost.bytes += cost.weight_bytes;
  }
}

}  // namespace tensorgraft
