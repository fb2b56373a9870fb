#include "cpu/ml/packed_forest.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/threads/watch.h"

namespace tensorgraft {
namespace {

using Test = Forest::Test;

template <class T>
class Packer {
 public:
  explicit Packer(const Forest& forest) : forest_(&forest), made_(forest.nodes.size()) {}

  std::optional<PackedForest<T>> pack() {
    packed_.votes.push_back({0, static_cast<uint32_t>(forest_->ending.targets), true});
    for (const int64_t root : forest_->roots) {
      if (!make_all_below(root)) return std::nullopt;
      add_tree(*made_[root]);
    }
    packed_.real_trees = packed_.trees.size();
    while (packed_.trees.size() % Packed::kWalks != 0) add_tree({});
    return std::move(packed_);
  }

 private:
  using Packed = PackedForest<T>;
  using Key = typename Packed::Key;

  /// A node whose descendants have their places. Each of its parents places a copy of it.
  struct Made {
    typename Packed::Node node;
    uint32_t depth = 0;
  };

  /// The keys above those of the range before, up to `last`.
  struct Range {
    Key last;
    bool passes;
  };

  /// The highest key of a number up to `bound`, or else below it.
  static Key key_up_to(double bound, bool is_included) {
    constexpr double kLargest = std::numeric_limits<T>::max();
    const auto near = static_cast<T>(std::isinf(bound) ? bound : std::clamp(bound, -kLargest, kLargest));
    return Packed::key_of(near) - (near > bound || (near == bound && !is_included) ? 1 : 0);
  }

  /// Two or more, in order. The first or the last leads where a missing feature must go.
  std::vector<Range> ranges_of(const Forest::Node& node) const {
    const Test test = node.test;
    if (test < Test::kEqual && !std::isnan(node.threshold)) {
      const bool low_passes = test == Test::kLessOrEqual || test == Test::kLess;
      return {{key_up_to(node.threshold, test == Test::kLessOrEqual || test == Test::kGreater), low_passes},
              {Packed::kTop, !low_passes}};
    }
    std::vector<double> members = {node.threshold};
    if (test == Test::kMember)
      members.assign(forest_->members.begin() + node.begin, forest_->members.begin() + node.end);
    std::erase_if(members, [](double member) { return std::isnan(member); });
    std::sort(members.begin(), members.end());
    members.erase(std::unique(members.begin(), members.end()), members.end());
    const bool others_pass = test == Test::kNotEqual;
    std::vector<Range> ranges;
    for (const double member : members) {
      ranges.push_back({key_up_to(member, false), others_pass});
      ranges.push_back({key_up_to(member, true), !others_pass});
    }
    if (ranges.empty() || others_pass != node.missing_is_true)
      ranges.push_back({Packed::kTop - 1, others_pass});
    ranges.push_back({Packed::kTop, node.missing_is_true});
    return ranges;
  }

  uint32_t place(const Made& made) {
    const auto position = static_cast<uint32_t>(packed_.nodes.size());
    packed_.nodes.push_back(made.node);
    if (made.depth == 0) packed_.nodes.back().next = position;
    return position;
  }

  void add_tree(const Made& root) {
    packed_.trees.push_back({place(root), root.depth});
    packed_.steps += root.depth;
  }

  uint32_t key_for(int64_t feature, Key if_missing) {
    const auto [entry, is_new] = columns_.try_emplace({feature, if_missing}, packed_.columns.size());
    if (is_new) packed_.columns.push_back({feature, if_missing});
    packed_.least_features = std::max(packed_.least_features, feature + 1);
    return static_cast<uint32_t>(entry->second * Packed::kWalks);
  }

  /// A binary search for the key's range.
  Made search(const Forest::Node& node, uint32_t key, std::span<const Range> ranges) {
    if (ranges.size() == 1) return *made_[ranges[0].passes ? node.if_true : node.if_false];
    const size_t half = ranges.size() / 2;
    const Made low = search(node, key, ranges.first(half));
    const Made high = search(node, key, ranges.subspan(half));
    const uint32_t next = place(low);
    place(high);
    return {{ranges[half - 1].last, key, next}, 1 + std::max(low.depth, high.depth)};
  }

  Made make_branch(const Forest::Node& node) {
    const std::vector<Range> ranges = ranges_of(node);
    return search(
        node, key_for(node.feature, ranges.back().passes == node.missing_is_true ? Packed::kTop : 0), ranges);
  }

  Made make_leaf(const Forest::Node& leaf) {
    const size_t first = packed_.votes.size();
    // Most leaves of a random forest are pure, and have a zero for every other class.
    const bool adds = forest_->aggregate <= Forest::Aggregate::kSum;
    for (size_t i = leaf.begin; i < leaf.end; ++i) {
      const auto& [target, weight] = forest_->votes[i];
      if (weight != 0 || !adds) packed_.votes.push_back({weight, static_cast<uint32_t>(target), false});
    }
    if (packed_.votes.size() == first) return {};
    packed_.votes.back().is_last = true;
    return {{.votes = static_cast<uint32_t>(first)}};
  }

  /// Children first, and without recursion, as a tree can be very deep. False at a cycle.
  bool make_all_below(int64_t root) {
    for (Ints path = {root}; !made_[root];) {
      pace(64);
      if (path.size() > made_.size()) return false;
      const Forest::Node& node = forest_->nodes[path.back()];
      if (node.test != Test::kLeaf && !(made_[node.if_true] && made_[node.if_false])) {
        path.push_back(made_[node.if_true] ? node.if_false : node.if_true);
        continue;
      }
      made_[path.back()] = node.test == Test::kLeaf ? make_leaf(node) : make_branch(node);
      path.pop_back();
    }
    return true;
  }

  const Forest* forest_;
  Packed packed_;
  std::vector<std::optional<Made>> made_;
  std::map<std::pair<int64_t, Key>, size_t> columns_;
};

}  // namespace

template <class T>
std::optional<PackedForest<T>> PackedForest<T>::pack(const Forest& forest) {
  // Positions have 32 bits, and a node takes up to six places, or eight keys.
  constexpr size_t kMostParts = size_t{1} << 28;
  const auto reads_nothing = [](const Forest::Node& node) {
    return node.test != Test::kLeaf && (node.feature < 0 || node.feature > INT32_MAX);
  };
  // A NaN stands for a target without votes while the least or greatest is sought.
  const auto is_nan = [](const Forest::Vote& vote) { return std::isnan(vote.weight); };
  if (forest.nodes.size() + forest.members.size() + forest.votes.size() + forest.roots.size() > kMostParts ||
      std::any_of(forest.nodes.begin(), forest.nodes.end(), reads_nothing) ||
      (forest.aggregate > Forest::Aggregate::kSum &&
       std::any_of(forest.votes.begin(), forest.votes.end(), is_nan))) {
    return std::nullopt;
  }
  return Packer<T>(forest).pack();
}

template struct PackedForest<float>;
template struct PackedForest<double>;

}  // namespace tensorgraft
