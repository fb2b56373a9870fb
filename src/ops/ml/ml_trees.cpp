// Ensembles of decision trees. Both of ONNX's encodings are read into one Forest.

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "core/threads/watch.h"
#include "ops/input_checks.h"
#include "ops/ml/ml_scores.h"
#include "ops/registry.h"

namespace tensorgraft {
namespace {

/// Both are numbered as in TreeEnsemble.
enum class Test { kLessOrEqual, kLess, kGreaterOrEqual, kGreater, kEqual, kNotEqual, kMember, kLeaf };
enum class Aggregate { kAverage, kSum, kMin, kMax };

struct TreeNode {
  Test test = Test::kLeaf;
  bool missing_is_true = false;
  int64_t feature = 0;
  double threshold = 0;
  int64_t if_true = 0;
  int64_t if_false = 0;
  /// A leaf's part of the votes, or a membership test's part of the members.
  size_t begin = 0;
  size_t end = 0;
};

struct Vote {
  int64_t target;
  double weight;
};

struct Forest {
  std::vector<TreeNode> nodes;
  Ints roots;
  std::vector<Vote> votes;
  std::vector<double> members;

  bool passes(const TreeNode& node, double x) const {
    if (std::isnan(x)) return node.missing_is_true;
    if (node.test == Test::kLessOrEqual) return x <= node.threshold;
    if (node.test == Test::kLess) return x < node.threshold;
    if (node.test == Test::kGreaterOrEqual) return x >= node.threshold;
    if (node.test == Test::kGreater) return x > node.threshold;
    if (node.test == Test::kMember)
      return std::count(members.begin() + node.begin, members.begin() + node.end, x) > 0;
    return (x == node.threshold) == (node.test == Test::kEqual);
  }

  std::span<const Vote> votes_of(int64_t root, const double* features) const {
    const TreeNode* node = &nodes[root];
    for (size_t depth = 0; node->test != Test::kLeaf; ++depth) {
      pace(8);
      if (depth == nodes.size()) fail(ErrorKind::kInvalidModel, "the tree at node {} has a cycle", root);
      node = &nodes[passes(*node, features[node->feature]) ? node->if_true : node->if_false];
    }
    return std::span(votes).subspan(node->begin, node->end - node->begin);
  }
};

int64_t checked_index(int64_t index, int64_t count, std::string_view what) {
  if (index < 0 || index >= count) fail("a tree names {} {}, but there are {}", what, index, count);
  return index;
}

/// One of several parallel attributes. Each may also come as a tensor, under a longer name.
template <class T>
std::vector<T> column(const Call& call, const std::string& name, size_t size, bool is_optional = false) {
  const Tensor values = attribute_values(call, {name, name + "_as_tensor"});
  if (values.size() == 0 && (is_optional || size == 0)) return std::vector<T>(size);
  if (values.size() != size)
    fail(ErrorKind::kInvalidModel, "'{}' must have {} values but has {}", name, size, values.size());
  return to_vector<T>(values);
}

/// The nodes with their features and thresholds, yet to be given tests and links.
std::vector<TreeNode> read_nodes(const Call& call, const std::string& thresholds_name) {
  const Ints& features = call.get_ints("nodes_featureids");
  const auto thresholds = column<double>(call, thresholds_name, features.size());
  const auto missing = column<int64_t>(call, "nodes_missing_value_tracks_true", features.size(), true);
  std::vector<TreeNode> nodes(features.size());
  for (size_t i = 0; i < nodes.size(); ++i)
    nodes[i] = {Test::kLeaf, missing[i] != 0, features[i], thresholds[i]};
  return nodes;
}

Forest read_indexed_forest(const Call& call) {
  Forest forest{read_nodes(call, "nodes_splits"), call.get_ints("tree_roots")};
  const int64_t branches = std::ssize(forest.nodes);
  for (const int64_t root : forest.roots) checked_index(root, branches, "node");
  const Ints& targets = call.get_ints("leaf_targetids");
  const auto weights = column<double>(call, "leaf_weights", targets.size());
  for (size_t i = 0; i < targets.size(); ++i) {
    forest.votes.push_back({targets[i], weights[i]});
    forest.nodes.push_back({.begin = i, .end = i + 1});
  }
  const auto link = [&](const std::string& side, int64_t TreeNode::*child) {
    const Ints ids = column<int64_t>(call, "nodes_" + side + "nodeids", branches);
    const Ints is_leaf = column<int64_t>(call, "nodes_" + side + "leafs", branches);
    for (int64_t i = 0; i < branches; ++i) {
      forest.nodes[i].*child = is_leaf[i] != 0 ? branches + checked_index(ids[i], std::ssize(targets), "leaf")
                                               : checked_index(ids[i], branches, "node");
    }
  };
  link("true", &TreeNode::if_true);
  link("false", &TreeNode::if_false);
  if (call.has("membership_values"))
    forest.members = to_vector<double>(call.get_tensor("membership_values")->tensor());
  const Ints modes = column<int64_t>(call, "nodes_modes", branches);
  size_t next_member = 0;
  for (int64_t i = 0; i < branches; ++i) {
    TreeNode& node = forest.nodes[i];
    node.test = static_cast<Test>(checked_index(modes[i], static_cast<int>(Test::kLeaf), "mode"));
    if (node.test != Test::kMember) continue;
    if (next_member >= forest.members.size()) fail("membership_values has no set for node {}", i);
    node.begin = node.end = next_member;
    while (node.end < forest.members.size() && !std::isnan(forest.members[node.end])) ++node.end;
    next_member = node.end + 1;
  }
  return forest;
}

Test test_named(const std::string& name) {
  constexpr std::string_view kNames[] = {"BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE",
                                         "BRANCH_GT",  "BRANCH_EQ", "BRANCH_NEQ"};
  if (name == "LEAF") return Test::kLeaf;
  const auto* found = std::find(std::begin(kNames), std::end(kNames), name);
  if (found == std::end(kNames)) fail(ErrorKind::kInvalidModel, "'{}' is not a mode of a tree's node", name);
  return static_cast<Test>(found - kNames);
}

/// The older encoding, which names a node by its tree and an id. `prefix` is that of the votes' attributes.
Forest read_named_forest(const Call& call, const std::string& prefix) {
  Forest forest{read_nodes(call, "nodes_values")};
  const size_t count = forest.nodes.size();
  const Ints trees = column<int64_t>(call, "nodes_treeids", count);
  const Ints ids = column<int64_t>(call, "nodes_nodeids", count);
  // Converters write each tree whole and in order, so a node is first sought where that would put it.
  std::map<int64_t, int64_t> starts;
  std::map<std::pair<int64_t, int64_t>, int64_t> strays;
  for (int64_t i = 0; i < count; ++i) {
    pace(32);
    const int64_t start = starts.try_emplace(trees[i], i).first->second;
    if (start == i) forest.roots.push_back(i);
    if (ids[i] != i - start) strays[{trees[i], ids[i]}] = i;
  }
  const auto locate = [&](int64_t tree, int64_t id) {
    pace(32);
    if (const auto start = starts.find(tree);
        start != starts.end() && id >= 0 && id < count - start->second) {
      const int64_t at = start->second + id;
      if (trees[at] == tree && ids[at] == id) return at;
    }
    const auto stray = strays.find({tree, id});
    if (stray == strays.end()) fail(ErrorKind::kInvalidModel, "tree {} has no node {}", tree, id);
    return stray->second;
  };

  const auto modes = column<std::string>(call, "nodes_modes", count);
  const Ints if_true = column<int64_t>(call, "nodes_truenodeids", count);
  const Ints if_false = column<int64_t>(call, "nodes_falsenodeids", count);
  for (size_t i = 0; i < count; ++i) {
    TreeNode& node = forest.nodes[i];
    node.test = test_named(modes[i]);
    if (node.test == Test::kLeaf) continue;
    node.if_true = locate(trees[i], if_true[i]);
    node.if_false = locate(trees[i], if_false[i]);
  }

  const Ints& targets = call.get_ints(prefix + "_ids");
  const Ints vote_trees = column<int64_t>(call, prefix + "_treeids", targets.size());
  Ints leaves = column<int64_t>(call, prefix + "_nodeids", targets.size());
  const auto weights = column<double>(call, prefix + "_weights", targets.size());
  for (size_t i = 0; i < leaves.size(); ++i) ++forest.nodes[leaves[i] = locate(vote_trees[i], leaves[i])].end;
  size_t total = 0;
  for (TreeNode& node : forest.nodes) {
    node.begin = total;
    total += std::exchange(node.end, total);
  }
  forest.votes.resize(total);
  for (size_t i = 0; i < leaves.size(); ++i)
    forest.votes[forest.nodes[leaves[i]].end++] = {targets[i], weights[i]};
  return forest;
}

/// Writes a score for each row of features and each of `bases`, which are added to the votes' aggregate.
void score(KernelCall& k, const Forest& forest, Aggregate aggregate, const std::vector<double>& bases,
           PostTransform transform, std::span<double> scores) {
  const int64_t features = k.input().shape().back();
  const int64_t targets = std::ssize(bases);
  for (const TreeNode& node : forest.nodes) {
    if (node.test != Test::kLeaf) checked_index(node.feature, features, "feature");
  }
  for (const Vote& vote : forest.votes) checked_index(vote.target, targets, "target");
  const double divisor = aggregate == Aggregate::kAverage ? static_cast<double>(forest.roots.size()) : 1;
  const double* in = k.input_as<double>().data();
  k.threads().for_ranges(
      std::ssize(scores) / targets, 100 * std::ssize(forest.roots), [&](int64_t begin, int64_t end) {
        std::vector<char> has_vote;
        for (int64_t row = begin; row < end; ++row) {
          const std::span<double> line = scores.subspan(row * targets, targets);
          std::fill(line.begin(), line.end(), 0);
          has_vote.assign(targets, 0);
          for (const int64_t root : forest.roots) {
            for (const auto& [target, weight] : forest.votes_of(root, in + row * features)) {
              line[target] = std::exchange(has_vote[target], 1) == 0 ? weight
                             : aggregate == Aggregate::kMin          ? std::min(line[target], weight)
                             : aggregate == Aggregate::kMax          ? std::max(line[target], weight)
                                                                     : line[target] + weight;
            }
          }
          for (int64_t i = 0; i < targets; ++i) line[i] = line[i] / divisor + bases[i];
          transform_scores(transform, line);
        }
      });
}

void infer_regressor(Inference& in) {
  in.output().dtype = in.op().type == "TreeEnsemble" ? in.type(0).dtype : DType::kFloat32;
  in.output().shape = Dims{feature_rows(in), positive_attribute(in, "n_targets")};
}

void run_ensemble(KernelCall& k) {
  const auto aggregate =
      static_cast<Aggregate>(checked_index(k.get_int("aggregate_function"), 4, "aggregate function"));
  score(k, read_indexed_forest(k), aggregate, std::vector<double>(k.get_int("n_targets")),
        post_transform_of(k), k.output_as<double>());
}

void run_regressor(KernelCall& k) {
  const auto aggregate =
      static_cast<Aggregate>(choice_attribute(k, "aggregate_function", {"AVERAGE", "SUM", "MIN", "MAX"}));
  score(k, read_named_forest(k, "target"), aggregate,
        column<double>(k, "base_values", k.get_int("n_targets"), true), post_transform_of(k),
        k.output_as<double>());
}

void run_classifier(KernelCall& k) {
  Forest forest = read_named_forest(k, "class");
  const Shape shape = k.output_shape(1);
  const auto all_votes = [&](auto holds) {
    return std::all_of(forest.votes.begin(), forest.votes.end(), holds);
  };
  // Converters give a model of two classes one score, for the second class, whichever id its votes carry.
  const bool has_one_score =
      shape[1] == 2 && all_votes([&](const Vote& vote) { return vote.target == forest.votes[0].target; });
  const bool is_probability = post_transform_of(k) == PostTransform::kNone &&
                              all_votes([](const Vote& vote) { return vote.weight >= 0; });
  const bool has_one_base =
      has_one_score && attribute_values(k, {"base_values", "base_values_as_tensor"}).size() == 1;
  std::vector<double> bases = column<double>(k, "base_values", has_one_base ? 1 : shape[1], true);
  if (has_one_score) {
    bases = {bases.back()};
    for (Vote& vote : forest.votes) vote.target = 0;
  }
  std::vector<double> scores(shape[0] * bases.size());
  score(k, forest, Aggregate::kSum, bases, PostTransform::kNone, scores);
  classify(k, scores, std::ssize(bases), is_probability ? SingleScore{0.5, 1} : SingleScore{});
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
                   .reference(run_ensemble));
  registry.add(named_tree_op("TreeEnsembleRegressor", "target")
                   .required("n_targets")
                   .attribute("aggregate_function", "SUM")
                   .infer(infer_regressor)
                   .reference(run_regressor));
  registry.add(named_tree_op("TreeEnsembleClassifier", "class")
                   .outputs(2)
                   .optional("classlabels_strings")
                   .optional("classlabels_int64s")
                   .infer(infer_classifier)
                   .reference(run_classifier));
}

}  // namespace tensorgraft
