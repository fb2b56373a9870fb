#pragma once

// Support vector machines, laid out as in LIBSVM.

#include <span>
#include <vector>

#include "core/function_ref.h"
#include "ops/ml/ml_scores.h"

namespace tensorgraft {

/// The attributes of an SVMClassifier or SVMRegressor. It borrows the memory of the node.
struct SupportVectorMachine {
  enum class Kernel { kLinear, kPolynomial, kRadial, kSigmoid };

  /// The sum of `count` weights, each times a row's likeness to a vector from `first` on.
  using Pull = FunctionRef<double(const float* weights, int64_t first, int64_t count)>;

  /// Throws if the attributes do not fit one another, or rows of this many features.
  SupportVectorMachine(const Call& call, int64_t feature_count);

  /// Writes a row's scores, and returns its class if this is a classifier. `room` may be kept from row to
  /// row.
  int64_t finish(Pull pull, std::span<double> scores, std::vector<double>& room) const;

  int64_t features;
  /// Without support vectors, a machine has rows of coefficients in their place.
  bool has_supports = false;
  int64_t count = 1;
  std::span<const float> vectors;
  Kernel kernel = Kernel::kLinear;
  float gamma = 0;
  float offset = 0;
  float degree = 0;

  int64_t classes = 0;  ///< 0 for a regressor.
  Ints starts;          ///< Of each class's support vectors, and then their count.
  std::span<const float> weights;
  std::span<const float> biases;
  /// Of the logistic curve that turns each pair's score into a probability. Empty if there are none.
  std::span<const float> slopes;
  std::span<const float> intercepts;
  bool is_one_class = false;
  PostTransform transform;

 private:
  int64_t vote(Pull pull, std::span<double> scores, std::vector<double>& room) const;
};

/// Where each class's support vectors start, and then their count. Empty for a linear machine.
Ints class_starts(const Call& call, int64_t classes);

}  // namespace tensorgraft
