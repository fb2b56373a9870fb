#pragma once

// What the operators of ai.onnx.ml share.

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
/// It borrows the memory of the node.
Tensor attribute_values(const Call& call, std::initializer_list<std::string_view> names);

void copy_element(const Tensor& from, int64_t from_index, Tensor& to, int64_t to_index);

/// The rows of the features, which are [N,F], or [F] for one row.
Dim feature_rows(const Inference& in);

/// Throws if the node has none.
Tensor class_labels(const Call& call);

/// Outputs a label and a score for each class, for each row.
void infer_classifier(Inference& in);

/// How to read a model of two classes that scores only the second.
struct SingleScore {
  double threshold = 0;  ///< A higher score chooses the second class.
  double total = 0;      ///< What the scores of both classes add up to.
};

/// The specification is silent on a linear model's single score, and ONNX Runtime pairs a raw one with its
/// complement.
inline SingleScore single_linear_score(PostTransform transform) {
  return {.total = transform == PostTransform::kNone ? 1.0 : 0.0};
}

/// The best class of a row of raw scores. If only its last score is `given`, the first is filled in.
int64_t choose_class(std::span<double> scores, int64_t given, SingleScore single);

/// What becomes of a row's sums, or of the aggregates of its votes.
struct ScoreEnding {
  int64_t targets = 1;
  double divisor = 1;
  std::vector<double> bases;  ///< None, or one for each target.
  PostTransform transform = PostTransform::kNone;
  /// Of a classifier; otherwise 0. Two classes may have one target.
  int64_t classes = 0;
  SingleScore single;

  int64_t scores_per_row() const { return classes > 0 ? classes : targets; }
  /// Writes a row's scores, and returns its class if this is a classifier. `aggregates` may be the last of
  /// `scores`.
  int64_t finish(const double* aggregates, std::span<double> scores) const {
    const std::span<double> given = scores.last(targets);
    for (int64_t i = 0; i < targets; ++i)
      given[i] = (divisor == 1 ? aggregates[i] : aggregates[i] / divisor) + (bases.empty() ? 0 : bases[i]);
    const int64_t chosen = classes > 0 ? choose_class(scores, targets, single) : 0;
    if (transform != PostTransform::kNone) transform_scores(transform, scores);
    return chosen;
  }
};

/// Writes a classifier's first output from the position of each row's class.
void write_labels(KernelCall& k, IntSpan chosen);

/// Writes a classifier's outputs from a row of raw scores for each row of features.
void classify(KernelCall& k, std::span<const double> scores, int64_t scores_per_row, SingleScore single);

/// The sum of `term(i)` for each i below `count`, in four parts that need not wait for one another.
template <class Term>
double sum_of(int64_t count, Term term) {
  double parts[4] = {};
  int64_t i = 0;
  for (; i + 4 <= count; i += 4) {
#pragma GCC unroll 4
    for (int part = 0; part < 4; ++part) parts[part] += term(i + part);
  }
  for (; i < count; ++i) parts[0] += term(i);
  return (parts[0] + parts[1]) + (parts[2] + parts[3]);
}

/// The start of a record of this domain.
Op ml_op(const char* type, std::initializer_list<const char*> optional = {});

}  // namespace tensorgraft
