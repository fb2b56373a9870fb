#include <gtest/gtest.h>

#include "tensorgraft/builder.h"
#include "tensorgraft/compare.h"
#include "tensorgraft/optimize.h"

namespace tensorgraft {
namespace {

Graph negated_twice() {
  const Builder b("twice");
  const ValueRef once = b.node("Neg", {b.input("x", DType::kFloat32, {"n", 8})})[0];
  b.output("y", b.node("Exp", {b.node("Neg", {once})[0]})[0]);
  return b.graph();
}

TEST(UserRule, IsAppliedAndAgrees) {
  const Pattern x = pattern::any();
  const RewriteRule rule = {"double_negation", pattern::op("Neg", {pattern::op("Neg", {x})}),
                            [=](const MatchRef& match, const Builder&) { return match[x]; }};
  const Graph graph = negated_twice();
  const OptimizeReport report = optimize(graph, {.rules = {rule}});
  EXPECT_EQ(report.after, (std::map<std::string, int>{{"Exp", 1}}));
  EXPECT_TRUE(compare(negated_twice(), graph).agree);
}

TEST(UserRule, IsBlamedWhenWrong) {
  const Pattern x = pattern::any();
  const RewriteRule rule = {
      "exp_is_abs", pattern::op("Exp", {x}),
      [=](const MatchRef& match, const Builder& b) { return b.node("Abs", {match[x]}); }};
  const Graph graph = negated_twice();
  const OptimizeReport report = optimize(graph, {.rules = {rule}});
  const Comparison comparison = compare(negated_twice(), graph, {.optimized_with = report.options});
  EXPECT_FALSE(comparison.agree);
  EXPECT_EQ(comparison.culprit_pass, "exp_is_abs");
}

}  // namespace
}  // namespace tensorgraft
