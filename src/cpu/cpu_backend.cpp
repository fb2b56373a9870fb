#include "cpu/cpu_backend.h"

#include <vector>

#include "cpu/fusions.h"
#include "cpu/ml/numbered_classes.h"
#include "cpu/routines.h"
#include "kernels/low_precision/bfloat16_gemm.h"
#include "ops/fused/group.h"
#include "rewrite/chains.h"
#include "runtime/placement.h"

namespace tensorgraft {
namespace {

struct Fusion {
  const char* pass;
  Pattern root;
  void (*find)(Joining&);
  StepTable::Lower lower;
};

/// In the order in which they are tried on a node.
std::vector<Fusion> fusions() {
  const Pattern dense = pattern::op("Dense", {}, kOwnDomain);
  return {{kChainPass, pattern::any_op(), find_chain, lower_chain},
          {"separable_block", pattern::op("FusedConv", {}, kOwnDomain), find_separable_block,
           lower_separable_block},
          {"pointwise_block", pattern::op("FusedConv", {}, kOwnDomain), find_pointwise_block,
           lower_pointwise_block},
          {"activated_transpose", pattern::op("ConvTranspose"), find_activated_transpose,
           lower_activated_transpose},
          {"block_layers", pattern::op("MatMulNBits", {}, kMicrosoftDomain), find_block_layers,
           lower_block_layers},
          {"activated_norm", pattern::op("GroupNormalization") | pattern::op("InstanceNormalization"),
           find_activated_norm, lower_activated_norm},
          {"embedding_bag", pattern::op("ReduceSum") | pattern::op("ReduceMean"), find_embedding_bag,
           lower_embedding_bag},
          {"sibling_layers", dense, find_sibling_layers, lower_sibling_layers},
          {"normed_layer", dense, find_normed_layer, lower_normed_layer}};
}

}  // namespace

CpuBackend::CpuBackend(bool allows_bfloat16) : store_(allows_bfloat16 && has_bfloat16_dots()) {}

Rules CpuBackend::rules(Placement& placement) const {
  Rules rules = {numbered_classes()};
  for (const Fusion& fusion : fusions()) {
    rules.push_back({fusion.pass, fusion.root, [=, this, &placement](Match& m, Emitter&) -> Replacement {
                       const auto may_join = [&](const Node& node) {
                         return placement.may_join(*this, node, m.root());
                       };
                       Joining joining = {{name(), fusion.pass}, m, may_join, store_.allows_bfloat16()};
                       fusion.find(joining);
                       return joining.members.size() > 1 ? joining.emit(m) : nullptr;
                     }});
  }
  return rules;
}

Lowered CpuBackend::lower(const Node& node, const Threads& threads) {
  Lowering lowering(node, store_, threads);
  std::unique_ptr<Step> step;
  if (is_group(node)) {
    for (const Fusion& fusion : fusions()) {
      if (lowering.get_string("pass") == fusion.pass) step = fusion.lower(lowering);
    }
  } else if (step = lower_chain(lowering); !step) {
    step = StepTable::lower(lowering);
  }
  return {std::move(step), lowering.taken()};
}

const Routines* CpuBackend::routines() const { return &tuned_routines(); }

}  // namespace tensorgraft
