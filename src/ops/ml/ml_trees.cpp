// Ensembles of decision trees, walked as they are written.

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/threads/watch.h"
#include "ops/input_checks.h"
#include "ops/ml/forest.h"
#include "ops/registry.h"

namespace tensorgraft {
namespace {

using Test = Forest::Test;
using Aggregate = Forest::Aggregate;

bool passes(const Forest& forest, const Forest::Node& node, double x) {
  if (std::isnan(x)) return node.missing_is_true;
  if (node.test == Test::kLessOrEqual) return x <= node.threshold;
  if (node.test == Test::kLess) return x < node.threshold;
  if (node.test == Test::kGreaterOrEqual) return x >= node.threshold;
  if (node.test == Test::kGreater) return x > node.threshold;
  if (node.test == Test::kMember)
    return std::count(forest.members.begin() + node.begin, forest.members.begin() + node.end, x) > 0;
  return (x == node.threshold) == (node.test == Test::kEqual);
}

std::span<const Forest::Vote> votes_of(const Forest& forest, int64_t root, const double* features) {
  const Forest::Node* node = &forest.nodes[root];
  for (size_t depth = 0; node->test != Test::kLeaf; ++depth) {
    pace(8);
    if (depth == forest.nodes.size()) fail(ErrorKind::kInvalidModel, "the tree at node {} has a cycle", root);
    node = &forest.nodes[passes(forest, *node, features[node->feature]) ? node->if_true : node->if_false];
  }
  return std::span(forest.votes).subspan(node->begin, node->end - node->begin);
}

std::vector<double> aggregate_votes(const Forest& forest, const double* features) {
  std::vector<double> line(forest.ending.targets);
  std::vector<char> has_vote(line.size());
  for (const int64_t root : forest.roots) {
    for (const auto& [target, weight] : votes_of(forest, root, features)) {
      line[target] = std::exchange(has_vote[target], 1) == 0 ? weight
                     : forest.aggregate == Aggregate::kMin   ? std::min(line[target], weight)
                     : forest.aggregate == Aggregate::kMax   ? std::max(line[target], weight)
                                                             : line[target] + weight;
    }
  }
  return line;
}

void run_trees(KernelCall& k) {
  const Forest forest = read_forest(k);
  const int64_t features = k.input().shape().back();
  for (const Forest::Node& node : forest.nodes) {
    if (node.test != Test::kLeaf) checked_tree_index(node.feature, features, "feature");
  }
  const bool is_classifier = forest.ending.classes > 0;
  const int64_t width = forest.ending.scores_per_row();
  const double* in = k.input_as<double>().data();
  const std::span<double> scores = k.output_as<double>(is_classifier ? 1 : 0);
  Ints chosen(scores.size() / width);
  k.threads().for_ranges(
      std::ssize(chosen), 100 * std::ssize(forest.roots) + width, [&](int64_t begin, int64_t end) {
        for (int64_t row = begin; row < end; ++row) {
          chosen[row] = forest.ending.finish(aggregate_votes(forest, in + row * features).data(),
                                             scores.subspan(row * width, width));
        }
      });
  if (is_classifier) write_labels(k, chosen);
}

void infer_regressor(Inference& in) {
  in.output().dtype = in.op().type == "TreeEnsemble" ? in.type(0).dtype : DType::kFloat32;
  in.output().shape = Dims{feature_rows(in), positive_attribute(in, "n_targets")};
}

Op tree_op(const char* type, std::initializer_list<std::string> attributes) {
  Op op(type, kMlDomain);
  for (const char* name : {"nodes_featureids", "nodes_modes", "nodes_truenodeids", "nodes_falsenodeids"})
    op.required(name);
  for (const char* name : {"nodes_missing_value_tracks_true", "nodes_hitrates", "post_transform"})
    op.optional(name);
  for (const std::string& name : attributes) op.optional(name);
  return op;
}

Op named_tree_op(const char* type, const std::string& prefix) {
  return tree_op(
      type, {"nodes_treeids", "nodes_nodeids", "nodes_values", "nodes_values_as_tensor",
             "nodes_hitrates_as_tensor", "base_values", "base_values_as_tensor", prefix + "_ids",
             prefix + "_treeids", prefix + "_nodeids", prefix + "_weights", prefix + "_weights_as_tensor"});
}

}  // namespace

void add_ml_trees(Registry& registry) {
  registry.add(tree_op("TreeEnsemble", {"tree_roots", "nodes_splits", "nodes_trueleafs", "nodes_falseleafs",
                                        "leaf_targetids", "leaf_weights", "membership_values"})
                   .since(5)
                   .required("n_targets")
                   .attribute("aggregate_function", static_cast<int>(Aggregate::kSum))
                   .infer(infer_regressor)
                   .reference(run_trees));
  registry.add(named_tree_op("TreeEnsembleRegressor", "target")
                   .required("n_targets")
                   .attribute("aggregate_function", "SUM")
                   .infer(infer_regressor)
                   .reference(run_trees));
  registry.add(named_tree_op("TreeEnsembleClassifier", "class")
                   .outputs(2)
                   .optional("classlabels_strings")
                   .optional("classlabels_int64s")
                   .infer(infer_classifier)
                   .reference(run_trees));
}

}  // namespace tensorgraft
