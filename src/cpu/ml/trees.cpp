// Tree ensembles. Eight rows go down one tree together, or one row down eight trees. Either way a row's votes
// are added as doubles in the trees' order, so its result does not depend on the other rows or on the
// threads.

#include <algorithm>
#include <array>
#include <cmath>

#include "core/memory/memory.h"
#include "core/threads/watch.h"
#include "cpu/lowering.h"
#include "cpu/ml/packed_forest.h"
#include "ops/inference.h"

namespace tensorgraft {
namespace {

constexpr int kWalks = PackedForest<float>::kWalks;
using Positions = std::array<uint32_t, kWalks>;

/// The rows that go through one tree before the next, while that is in the first-level cache. There are fewer
/// if their keys and scores would take more than a part of the second.
constexpr int64_t kMostBlockRows = 128;
constexpr int64_t kMostBlockBytes = 128 << 10;

/// Takes each position to its leaf. Walk i reads its keys from `keys + i * kKeyStep`.
template <int kKeyStep, class Node, class Key>
[[gnu::always_inline]] inline void walk(const Node* nodes, const Key* keys, uint32_t depth, Positions& at) {
  // Few leaves lie higher than this in a deep tree. Further down, it pays to ask now and then if all have
  // arrived.
  constexpr uint32_t kFirstSteps = 8;
  constexpr uint32_t kLaterSteps = 3;
  for (uint32_t steps = std::min(depth, kFirstSteps); steps > 0; steps = std::min(depth, kLaterSteps)) {
    for (depth -= steps; steps > 0; --steps) {
#pragma GCC unroll 8
      for (int i = 0; i < kWalks; ++i) {
        const Node& node = nodes[at[i]];
        at[i] = node.next + (node.limit < (keys + i * kKeyStep)[node.key] ? 1 : 0);
      }
    }
    if (depth == 0) return;
    Key limits = ~Key{0};
#pragma GCC unroll 8
    for (int i = 0; i < kWalks; ++i) limits &= nodes[at[i]].limit;
    if (limits == ~Key{0}) return;
  }
}

/// Combines the votes for `rows` rows into `lines`, which have `width` targets each. The keys of eight rows
/// lie side by side for each column.
template <class T, class Combine>
void gather_votes(const PackedForest<T>& forest, const typename PackedForest<T>::Key* keys, int64_t rows,
                  double* lines, int64_t width, Combine combine) {
  const auto* nodes = forest.nodes.data();
  const auto* votes = forest.votes.data();
  const int64_t columns = std::ssize(forest.columns);
  const auto count = [&](uint32_t leaf, double* line) {
    const auto* vote = votes + nodes[leaf].votes;
    do {
      line[vote->target] = combine(line[vote->target], vote->weight);
    } while (!vote++->is_last);
  };
  const int64_t together = rows - rows % kWalks;
  for (size_t index = 0; together > 0 && index < forest.real_trees; ++index) {
    const auto [root, depth] = forest.trees[index];
    pace(together * (depth + 1));
    for (int64_t row = 0; row < together; row += kWalks) {
      Positions at = {root, root, root, root, root, root, root, root};
      walk<1>(nodes, keys + row * columns, depth, at);
#pragma GCC unroll 8
      for (int i = 0; i < kWalks; ++i) count(at[i], lines + (row + i) * width);
    }
  }
  // Eight trees stay in the cache for all the rows that are left.
  for (size_t first = 0; together < rows && first < forest.trees.size(); first += kWalks) {
    const auto* trees = &forest.trees[first];
    uint32_t depth = 0;
    for (int i = 0; i < kWalks; ++i) depth = std::max(depth, trees[i].depth);
    pace(int64_t{kWalks} * (depth + 1));
    for (int64_t row = together; row < rows; ++row) {
      Positions at;
#pragma GCC unroll 8
      for (int i = 0; i < kWalks; ++i) at[i] = trees[i].root;
      walk<0>(nodes, keys + together * columns + (row - together), depth, at);
#pragma GCC unroll 8
      for (int i = 0; i < kWalks; ++i) count(at[i], lines + row * width);
    }
  }
}

template <class T>
void write_keys(const PackedForest<T>& forest, const T* in, int64_t rows, int64_t features,
                typename PackedForest<T>::Key* keys) {
  for (int64_t row = 0; row < rows; ++row, in += features) {
    auto* key = keys + (row - row % kWalks) * std::ssize(forest.columns) + row % kWalks;
    for (const auto& [feature, if_missing] : forest.columns) {
      *key = std::isnan(in[feature]) ? if_missing : PackedForest<T>::key_of(in[feature]);
      key += kWalks;
    }
  }
}

class TreesStep final : public Step {
 public:
  /// The trees are packed for float32, for any other type as float64, or both ways if the type is not yet
  /// known.
  explicit TreesStep(const Call& call) {
    const Forest forest = read_forest(call);
    const DType dtype = call.node().input(0)->type.dtype;
    if (dtype == DType::kFloat32 || dtype == DType::kUndefined) narrow_ = PackedForest<float>::pack(forest);
    if (dtype != DType::kFloat32) wide_ = PackedForest<double>::pack(forest);
    aggregate_ = forest.aggregate;
    ending_ = forest.ending;
    if (ending_.classes > 0) labels_ = class_labels(call);
  }

  bool bind(Binder& b) const override {
    if (labels_.defined() && labels_.dtype() != DType::kInt64) return false;
    return b.input(0).dtype == DType::kFloat32 ? narrow_ && bind_as(b, *narrow_)
                                               : wide_ && bind_as(b, *wide_);
  }

 private:
  struct Operands {
    Array features;
    Place labels;
    Array scores;
  };

  template <class T>
  bool bind_as(Binder& b, const PackedForest<T>& forest) const {
    if (b.input(0).shape.back() < forest.least_features) return false;
    const size_t scores = labels_.defined() ? 1 : 0;
    Operands operands = {b.dense_input(0)};
    if (labels_.defined() && b.call().has_output(0)) operands.labels = b.dense_output(0).place;
    if (b.call().has_output(scores)) operands.scores = b.dense_output(scores);
    const int64_t rows = operands.features.rank() == 1 ? 1 : operands.features.shape[0];
    const int64_t row_bytes =
        std::ssize(forest.columns) * int64_t{sizeof(T)} + 16 * (ending_.scores_per_row() + 1);
    const int64_t block =
        std::clamp<int64_t>(kMostBlockBytes / row_bytes / kWalks * kWalks, kWalks, kMostBlockRows);
    // With few rows, threads share them one by one.
    const int64_t unit = rows >= kWalks * b.threads().count() ? kWalks : 1;
    const int64_t cost = unit * (2 * forest.steps + 4 * std::ssize(forest.trees) + row_bytes);
    b.emit([this, &forest, operands, rows, block, unit, cost](const Frame& frame) {
      frame.threads().for_ranges((rows + unit - 1) / unit, cost, [&](int64_t begin, int64_t end) {
        const int64_t last = std::min(rows, end * unit);
        for (int64_t row = begin * unit; row < last; row += block)
          run_block(forest, frame, operands, row, std::min(block, last - row));
      });
    });
    return true;
  }

  template <class T>
  void run_block(const PackedForest<T>& forest, const Frame& frame, const Operands& operands, int64_t first,
                 int64_t rows) const {
    using Key = typename PackedForest<T>::Key;
    const int64_t width = ending_.targets + 1;
    const int64_t per_row = ending_.scores_per_row();
    const int64_t key_count = (rows + kWalks - 1) / kWalks * kWalks * std::ssize(forest.columns);
    auto* lines = reinterpret_cast<double*>(
        thread_scratch(rows * (width + per_row) * sizeof(double) + key_count * sizeof(Key)));
    double* scores = lines + rows * width;
    auto* keys = reinterpret_cast<Key*>(scores + rows * per_row);

    const int64_t features = operands.features.shape.back();
    const DType given = operands.features.dtype;
    const std::byte* in = frame.at<std::byte>(operands.features.place) + first * features * size_of(given);
    Tensor converted;
    if (given != dtype_of<T>()) {
      converted = convert(Tensor::borrow(given, {rows, features}, in), dtype_of<T>());
      in = converted.bytes();
    }
    write_keys(forest, reinterpret_cast<const T*>(in), rows, features, keys);

    if (aggregate_ <= Forest::Aggregate::kSum) {
      std::fill_n(lines, rows * width, 0);
      gather_votes(forest, keys, rows, lines, width, std::plus<>());
    } else {
      std::fill_n(lines, rows * width, NAN);
      gather_votes(forest, keys, rows, lines, width,
                   [is_min = aggregate_ == Forest::Aggregate::kMin](double best, double vote) {
                     return is_min ? std::min(vote, best) : std::max(vote, best);
                   });
      std::replace_if(
          lines, scores, [](double best) { return std::isnan(best); }, 0);
    }

    int64_t* labels = frame.at<int64_t>(operands.labels);
    for (int64_t row = 0; row < rows; ++row) {
      const int64_t chosen =
          ending_.finish(lines + row * width, {scores + row * per_row, static_cast<size_t>(per_row)});
      if (labels != nullptr) labels[first + row] = labels_.data<int64_t>()[chosen];
    }
    write_scores(scores, first * per_row, rows * per_row, frame, operands.scores);
  }

  static void write_scores(const double* scores, int64_t first, int64_t count, const Frame& frame,
                           const Array& output) {
    if (output.dtype == DType::kFloat32) {
      std::copy_n(scores, count, frame.at(output.place) + first);
    } else if (output.dtype != DType::kUndefined) {
      Tensor part = Tensor::borrow(output.dtype, {count},
                                   frame.at<std::byte>(output.place) + first * size_of(output.dtype));
      convert_into(Tensor::borrow(DType::kFloat64, {count}, scores), part);
    }
  }

  std::optional<PackedForest<float>> narrow_;
  std::optional<PackedForest<double>> wide_;
  Forest::Aggregate aggregate_;
  ScoreEnding ending_;
  Tensor labels_;
};

std::unique_ptr<Step> lower_trees(Lowering& lowering) { return std::make_unique<TreesStep>(lowering); }

}  // namespace

void add_trees_steps(StepTable& table) {
  for (const char* type : {"TreeEnsemble", "TreeEnsembleClassifier", "TreeEnsembleRegressor"})
    table.add(type, kMlDomain, lower_trees);
}

}  // namespace tensorgraft
