#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tensorgraft/optimize.h"
#include "tensorgraft/session.h"

namespace tensorgraft {

struct CompareOptions {
  /// A case for each, by the reference's input names. Inputs that are left out are seeded.
  std::vector<Feeds> feeds;
  /// By an input's name its shape, or by a dynamic dimension's name the sizes to try.
  std::map<std::string, Shape> shapes;
  uint64_t seed = 0;
  /// A float agrees within `atol + rtol * |reference|`. The defaults are 1e-4 and 1e-5, or for 16 bits and
  /// fewer four units in the last place of 1. All other elements must be equal.
  std::optional<double> rtol;
  std::optional<double> atol;
  /// The tuned engine rewrites both models, and so may hide a difference that a rewrite made.
  Engine reference_engine = Engine::kReference;
  Engine candidate_engine = Engine::kReference;
  /// If the candidate came from `optimize`, the options that it had. They are replayed to find the pass.
  OptimizeOptions optimized_with;
  /// As in RunOptions.
  std::function<bool()> interrupted;
  /// Where the candidate runs. Any device but the CPU needs the tuned engine.
  std::string candidate_device = "cpu";
};

/// How one tensor of the candidate differs from the reference's. Errors are computed in float64, NaN equals
/// NaN, and a NaN beside a number is an infinite error.
struct Difference {
  std::string name;
  /// As in "float32[1,384]". If these two differ, the figures below are zero.
  std::string reference_type;
  std::string candidate_type;
  bool shape_equal = false;
  bool exact_equal = false;
  bool allclose = false;
  double max_abs = 0;
  double mean_abs = 0;
  double rmse = 0;
  double rtol = 0;
  double atol = 0;
  int64_t outside_tolerance = 0;  ///< A count of elements.
};

/// One set of inputs.
struct ComparedCase {
  std::map<std::string, std::string> input_types;
  std::vector<Difference> outputs;
  /// If the reference refuses seeded inputs, the case is skipped. If the candidate does, they differ.
  std::string reference_error;
  std::string candidate_error;

  bool differs() const;
};

/// Two weights with the same elements. One name is empty for a weight that has no partner.
struct WeightMatch {
  std::string reference;
  std::string candidate;
  bool transposed = false;
};

struct Comparison {
  bool agree = false;
  std::vector<ComparedCase> cases;
  /// The earliest value that both models have by name, and that differs on the way to an output that does.
  std::optional<Difference> first_difference;
  /// The pass whose rewrite makes the outputs differ, and the path of the node that it replaced. Empty if no
  /// rewrite explains the difference.
  std::string culprit_pass;
  std::string culprit_node;
  /// Of the weights that have over 64 elements. They do not decide `agree`.
  std::vector<WeightMatch> weights;

  /// For people to read.
  std::string text() const;
};

/// Runs two models on the same inputs, at several sizes of each dynamic dimension. Inputs and outputs are
/// paired by name, and those that are left by position. To compare engines, give one graph twice.
Comparison compare(const Graph& reference, const Graph& candidate, const CompareOptions& options = {});

}  // namespace tensorgraft
