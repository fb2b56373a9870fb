#include "ops/expansion.h"

#include <algorithm>
#include <array>

#include "ops/fused/quantised_product.h"
#include "rewrite/fusions/fusions.h"

namespace tensorgraft {
namespace {

constexpr std::array<std::string_view, 14> kHaveSteps = {"Conv",
                                                         "ConvTranspose",
                                                         "DynamicQuantizeLinear",
                                                         "Gelu",
                                                         "Gemm",
                                                         "HardSwish",
                                                         "LayerNormalization",
                                                         "MatMul",
                                                         "MatMulInteger",
                                                         "MatMulIntegerToFloat",
                                                         "MatMulNBits",
                                                         "RMSNormalization",
                                                         "Softmax",
                                                         "Swish"};

bool has_step(const Op& op) {
  if (op.domain == kOwnDomain || op.domain == kEngineDomain) return true;
  // Another domain's Gelu is not the standard one, and the engine knows only standard elementwise operators.
  if (!op.domain.empty() && !op.type.starts_with("MatMul")) return false;
  return op.has(kElementwise) || std::find(kHaveSteps.begin(), kHaveSteps.end(), op.type) != kHaveSteps.end();
}

Replacement expand(Match& m, Emitter&) {
  const Call call(m.root());
  if (call.op().expand_function == nullptr || has_step(call.op())) return nullptr;
  // It is widened whole at a later stage, which leaves no Cast between it and its neighbours.
  if (widens_inputs(m.root())) return nullptr;
  Expansion expansion(call, Emitter(m.root()), m.root().inputs());
  expansion.run();
  return expansion.outputs();
}

}  // namespace

void add_expansion_rules(Rules& rules) { rules.push_back({"expand", pattern::any_op(), expand}); }

}  // namespace tensorgraft
