#pragma once

// What the regressors and classifiers of ai.onnx.ml share.

#include <span>
#include <string_view>

#include "ops/inference.h"
#include "ops/kernel.h"

namespace tensorgraft {

/// Numbered as in TreeEnsemble.
enum class PostTransform { kNone, kSoftmax, kLogistic, kSoftmaxZero, kProbit };

/// The attribute "post_transform", which is a name or a number.
PostTransform post_transform_of(const Call& call);
void transform_scores(PostTransform transform, std::span<double> scores);

/// A list or tensor attribute as a tensor: the first of `names` that the node has. Undefined if it has none.
Tensor attribute_values(const Call& call, std::initializer_list<std::string_view> names);

/// The rows of the features, which are [N,F], or [F] for one row.
Dim feature_rows(const Inference& in);

/// Outputs a label and a score for each class, for each row.
void infer_classifier(Inference& in);

/// How to read a model of two classes that scores only the second.
struct SingleScore {
  double threshold = 0;  ///< A higher score chooses the second class.
  double total = 0;      ///< What the scores of both classes add up to.
};

/// Writes a classifier's outputs from a row of raw scores for each row of features.
void classify(KernelCall& k, std::span<const double> scores, int64_t scores_per_row, SingleScore single);

}  // namespace tensorgraft
