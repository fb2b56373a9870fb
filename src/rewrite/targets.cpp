#include "rewrite/targets.h"

#include <array>

#include "core/fail.h"
#include "rewrite/passes.h"
#include "rewrite/rules/rules.h"

namespace tensorgraft {
namespace {

Stages own_opsets(Model& model, const OptimizeOptions& options) {
  Stages stages = file_stages(default_opset(model), options.fuse);
  if (!options.fuse) add_gemm_rules(stages[0].rules);
  return stages;
}

constexpr std::array kTargets = {Target{"onnx", own_opsets}};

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
