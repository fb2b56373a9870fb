#pragma once

// An ensemble of decision trees, read from either of ONNX's encodings.

#include <vector>

#include "ops/ml/ml_scores.h"

namespace tensorgraft {

/// Its links and targets are in range, but it may have a cycle, and a node may have several parents.
struct Forest {
  /// Both are numbered as in TreeEnsemble.
  enum class Test { kLessOrEqual, kLess, kGreaterOrEqual, kGreater, kEqual, kNotEqual, kMember, kLeaf };
  enum class Aggregate { kAverage, kSum, kMin, kMax };

  struct Node {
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

  std::vector<Node> nodes;
  Ints roots;
  std::vector<Vote> votes;
  std::vector<double> members;
  Aggregate aggregate = Aggregate::kSum;
  ScoreEnding ending;
};

/// From a TreeEnsemble, TreeEnsembleRegressor or TreeEnsembleClassifier.
Forest read_forest(const Call& call);

/// Returns `index`, or throws if it is not below `count`.
int64_t checked_tree_index(int64_t index, int64_t count, std::string_view what);

}  // namespace tensorgraft
