#include "rewrite/stages.h"

#include <algorithm>

#include "ir/dead_code.h"
#include "ops/infer_types.h"
#include "rewrite/common_subexpressions.h"

namespace tensorgraft {
namespace {

constexpr const char* kMergePass = "common_subexpressions";

int merge(Block& main, const Stage& stage, RewriteReport& report) {
  const int merged = stage.merges && !report.has_stopped() ? merge_common_subexpressions(main) : 0;
  if (merged > 0) report.count(kMergePass, merged);
  return merged;
}

void settle(Block& main, const Stage& stage, RewriteReport& report) {
  if (!stage.opening.empty()) {
    if (apply_rules(main, stage.opening, report, stage.limit) == 0) return;
    // Merging first means that a weight with several users is folded once.
    merge(main, stage, report);
  }
  // A round sees every consequence that lies downstream, so real models need two or three.
  constexpr int kMostRounds = 16;
  for (int round = 0; round < kMostRounds; ++round) {
    const int rewrites = apply_rules(main, stage.rules, report, stage.limit);
    if (rewrites + merge(main, stage, report) == 0) return;
  }
  infer_types(main);
}

}  // namespace

std::vector<std::string> pass_names(const Stages& stages) {
  std::vector<std::string> names;
  const auto add = [&](const std::string& name) {
    if (std::find(names.begin(), names.end(), name) == names.end()) names.push_back(name);
  };
  for (const Stage& stage : stages) {
    for (const Rule& rule : stage.opening) add(rule.pass);
    for (const Rule& rule : stage.rules) add(rule.pass);
    if (stage.merges) add(kMergePass);
  }
  return names;
}

void keep_passes(Stages& stages, FunctionRef<bool(const std::string&)> is_wanted) {
  for (Stage& stage : stages) {
    for (Rules* rules : {&stage.opening, &stage.rules}) {
      std::erase_if(*rules, [&](const Rule& rule) { return !is_wanted(rule.pass); });
    }
    stage.merges = stage.merges && is_wanted(kMergePass);
  }
}

void run_stages(Block& main, const Stages& stages, RewriteReport& report) {
  remove_dead_code(main);
  for (const Stage& stage : stages) settle(main, stage, report);
}

}  // namespace tensorgraft
