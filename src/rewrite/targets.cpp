#include "rewrite/targets.h"

#include <array>

#include "core/fail.h"
#include "rewrite/fusions/attention_targets.h"
#include "rewrite/passes.h"
#include "rewrite/raise_opset.h"
#include "rewrite/rules/rules.h"

namespace tensorgraft {
namespace {

Stages own_opsets(Model& model, const OptimizeOptions& options) {
  Stages stages = file_stages(default_opset(model), options.fuse);
  if (!options.fuse) add_gemm_rules(stages[0].rules);
  return stages;
}

Stages standard_attention(Model& model, const OptimizeOptions& options) {
  raise_to_opset(model, kOpsetWithAttention);
  return stages_with_attention(AttentionOperator::kStandard, default_opset(model), options.fuse);
}

Stages ascend_attention(Model& model, const OptimizeOptions& options) {
  return stages_with_attention(AttentionOperator::kAscend, default_opset(model), options.fuse);
}

constexpr std::array kTargets = {Target{"onnx", own_opsets}, Target{"onnx23", standard_attention},
                                 Target{"ascend", ascend_attention}};

}  // namespace

const Target& find_target(std::string_view name) {
  std::string names;
  for (const Target& target : kTargets) {
    if (target.name == name) return target;
    names += fmt::format("{}{}", names.empty() ? "" : ", ", target.name);
  }
  fail("there is no target '{}'; the targets are {}", name, names);
}

int default_opset(const Model& model) {
  for (const Opset& opset : model.info.opsets) {
    if (opset.domain.empty()) return opset.version;
  }
  return kNewestOpset;
}

}  // namespace tensorgraft
