#include "rewrite/passes.h"

#include <algorithm>

#include "core/fail.h"
#include "ir/dead_code.h"
#include "ops/infer_types.h"
#include "rewrite/common_subexpressions.h"
#include "rewrite/fusions/fusions.h"
#include "rewrite/rules/rules.h"

namespace tensorgraft {
namespace {

using Names = std::vector<std::string>;

constexpr const char* kMergePass = "common_subexpressions";

bool contains(const Names& names, const std::string& name) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

/// The rules of each stage. A stage settles before the next starts, as a Conv that is already fused could no
/// longer take a BatchNormalization into its weights.
struct Stages {
  Stages() {
    for (const auto add : {add_no_op_rules, add_shape_rules, add_folding_rules, add_activation_rules,
                           add_normalization_rules, add_convolution_rules, add_expansion_rules}) {
      add(simplifying);
    }
    add_half_precision_rules(widening);
    fusing = simplifying;
    add_attention_rules(fusing);
    add_epilogue_rules(fusing);
    add_integer_product_rules(fusing);
  }

  Rules simplifying;
  Rules widening;
  Rules fusing;
};

void settle(Block& main, const Rules& rules, bool merge, RewriteReport& report) {
  // A round sees every consequence that lies downstream, so real models need two or three.
  constexpr int kMostRounds = 16;
  for (int round = 0; round < kMostRounds; ++round) {
    const int rewrites = apply_rules(main, rules, report);
    const int merged = merge ? merge_common_subexpressions(main) : 0;
    if (merged > 0) report.fired[kMergePass] += merged;
    if (rewrites + merged == 0) return;
  }
  infer_types(main);
}

}  // namespace

Names pass_names() {
  const Stages stages;
  Names names;
  for (const Rules* rules : {&stages.simplifying, &stages.widening, &stages.fusing}) {
    for (const Rule& rule : *rules) {
      if (!contains(names, rule.pass)) names.push_back(rule.pass);
    }
    if (!contains(names, kMergePass)) names.emplace_back(kMergePass);
  }
  return names;
}

RewriteReport run_passes(Block& main, const Names& skipped) {
  for (const std::string& name : skipped) {
    if (!contains(pass_names(), name)) fail("there is no pass '{}'", name);
  }
  Stages stages;
  for (Rules* rules : {&stages.simplifying, &stages.widening, &stages.fusing}) {
    std::erase_if(*rules, [&](const Rule& rule) { return contains(skipped, rule.pass); });
  }
  const bool merge = !contains(skipped, kMergePass);
  RewriteReport report;
  remove_dead_code(main);
  settle(main, stages.simplifying, merge, report);
  if (apply_rules(main, stages.widening, report) > 0) {
    // Merging first means that a weight with several users is widened once.
    if (merge) merge_common_subexpressions(main);
    settle(main, stages.simplifying, merge, report);
  }
  settle(main, stages.fusing, merge, report);
  return report;
}

void prepare_for_tuned_engine(Block& main) { run_passes(main, {}); }

}  // namespace tensorgraft
