#include "ops/ml/forest.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "core/threads/watch.h"
#include "ops/input_checks.h"

namespace tensorgraft {
namespace {

using Test = Forest::Test;
using Vote = Forest::Vote;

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
std::vector<Forest::Node> read_nodes(const Call& call, const std::string& thresholds_name) {
  const Ints& features = call.get_ints("nodes_featureids");
  const auto thresholds = column<double>(call, thresholds_name, features.size());
  const auto missing = column<int64_t>(call, "nodes_missing_value_tracks_true", features.size(), true);
  std::vector<Forest::Node> nodes(features.size());
  for (size_t i = 0; i < nodes.size(); ++i)
    nodes[i] = {Test::kLeaf, missing[i] != 0, features[i], thresholds[i]};
  return nodes;
}

Forest read_indexed_forest(const Call& call) {
  Forest forest{read_nodes(call, "nodes_splits"), call.get_ints("tree_roots")};
  const int64_t branches = std::ssize(forest.nodes);
  for (const int64_t root : forest.roots) checked_tree_index(root, branches, "node");
  const Ints& targets = call.get_ints("leaf_targetids");
  const auto weights = column<double>(call, "leaf_weights", targets.size());
  for (size_t i = 0; i < targets.size(); ++i) {
    forest.votes.push_back({targets[i], weights[i]});
    forest.nodes.push_back({.begin = i, .end = i + 1});
  }
  const auto link = [&](const std::string& side, int64_t Forest::Node::*child) {
    const Ints ids = column<int64_t>(call, "nodes_" + side + "nodeids", branches);
    const Ints is_leaf = column<int64_t>(call, "nodes_" + side + "leafs", branches);
    for (int64_t i = 0; i < branches; ++i) {
      forest.nodes[i].*child = is_leaf[i] != 0
                                   ? branches + checked_tree_index(ids[i], std::ssize(targets), "leaf")
                                   : checked_tree_index(ids[i], branches, "node");
    }
  };
  link("true", &Forest::Node::if_true);
  link("false", &Forest::Node::if_false);
  if (call.has("membership_values"))
    forest.members = to_vector<double>(call.get_tensor("membership_values")->tensor());
  const Ints modes = column<int64_t>(call, "nodes_modes", branches);
  size_t next_member = 0;
  for (int64_t i = 0; i < branches; ++i) {
    Forest::Node& node = forest.nodes[i];
    node.test = static_cast<Test>(checked_tree_index(modes[i], static_cast<int>(Test::kLeaf), "mode"));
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
    Forest::Node& node = forest.nodes[i];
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
  for (Forest::Node& node : forest.nodes) {
    node.begin = total;
    total += std::exchange(node.end, total);
  }
  forest.votes.resize(total);
  for (size_t i = 0; i < leaves.size(); ++i)
    forest.votes[forest.nodes[leaves[i]].end++] = {targets[i], weights[i]};
  return forest;
}

size_t base_count(const Call& call) {
  return attribute_values(call, {"base_values", "base_values_as_tensor"}).size();
}

Forest read_regressor(const Call& call) {
  const bool is_indexed = call.op().type == "TreeEnsemble";
  Forest forest = is_indexed ? read_indexed_forest(call) : read_named_forest(call, "target");
  forest.aggregate = static_cast<Forest::Aggregate>(
      is_indexed ? checked_tree_index(call.get_int("aggregate_function"), 4, "aggregate function")
                 : choice_attribute(call, "aggregate_function", {"AVERAGE", "SUM", "MIN", "MAX"}));
  ScoreEnding& ending = forest.ending;
  ending.targets = positive_attribute(call, "n_targets");
  if (forest.aggregate == Forest::Aggregate::kAverage)
    ending.divisor = static_cast<double>(forest.roots.size());
  if (base_count(call) > 0) ending.bases = column<double>(call, "base_values", ending.targets);
  return forest;
}

Forest read_classifier(const Call& call) {
  Forest forest = read_named_forest(call, "class");
  ScoreEnding& ending = forest.ending;
  ending.targets = ending.classes = class_labels(call).size();
  const auto all_votes = [&](auto holds) {
    return std::all_of(forest.votes.begin(), forest.votes.end(), holds);
  };
  // Converters give a model of two classes one score, for the second class, whichever id its votes carry.
  const bool has_one_score = ending.classes == 2 && all_votes([&](const Vote& vote) {
                               return vote.target == forest.votes[0].target;
                             });
  const bool is_probability = post_transform_of(call) == PostTransform::kNone &&
                              all_votes([](const Vote& vote) { return vote.weight >= 0; });
  if (is_probability) ending.single = {0.5, 1};
  const bool has_one_base = has_one_score && base_count(call) == 1;
  ending.bases = column<double>(call, "base_values", has_one_base ? 1 : ending.classes, true);
  if (has_one_score) {
    ending.targets = 1;
    ending.bases = {ending.bases.back()};
    for (Vote& vote : forest.votes) vote.target = 0;
  }
  return forest;
}

}  // namespace

int64_t checked_tree_index(int64_t index, int64_t count, std::string_view what) {
  if (index < 0 || index >= count) fail("a tree names {} {}, but there are {}", what, index, count);
  return index;
}

Forest read_forest(const Call& call) {
  Forest forest = call.op().type == "TreeEnsembleClassifier" ? read_classifier(call) : read_regressor(call);
  forest.ending.transform = post_transform_of(call);
  for (const Vote& vote : forest.votes) checked_tree_index(vote.target, forest.ending.targets, "target");
  return forest;
}

}  // namespace tensorgraft
