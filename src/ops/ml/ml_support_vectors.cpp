// Support vector machines, laid out as in LIBSVM.

#include <algorithm>
#include <cmath>

#include "core/threads/watch.h"
#include "ops/input_checks.h"
#include "ops/ml/ml_scores.h"
#include "ops/registry.h"

namespace tensorgraft {
namespace {

std::span<const float> floats(const Call& call, std::string_view name) {
  return call.has(name) ? std::span(call.get_floats(name)) : std::span<const float>();
}

std::span<const float> at_least(const Call& call, std::string_view name, int64_t count) {
  const std::span<const float> values = floats(call, name);
  if (std::ssize(values) < count)
    fail(ErrorKind::kInvalidModel, "'{}' must have {} values but has {}", name, count, values.size());
  return values;
}

/// How like a row of features is to each of some vectors: the machine's kernel function.
class Likeness {
 public:
  /// Without support vectors, a machine has `linear_count` rows of coefficients in their place.
  Likeness(KernelCall& k, int64_t supports, int64_t linear_count)
      : rows_(k.input_as<double>().data()),
        features_(k.input().shape().back()),
        count_(supports > 0 ? supports : linear_count) {
    const char* name = supports > 0 ? "support_vectors" : "coefficients";
    vectors_ = floats(k, name);
    if (std::ssize(vectors_) != element_count(Ints{count_, features_}))
      fail("the {} values of '{}' are not {} vectors of {} features", vectors_.size(), name, count_,
           features_);
    if (supports <= 0) return;
    kind_ = static_cast<Kind>(choice_attribute(k, "kernel_type", {"LINEAR", "POLY", "RBF", "SIGMOID"}));
    if (floats(k, "kernel_params").empty()) return;
    const std::span<const float> parameters = at_least(k, "kernel_params", 3);
    gamma_ = parameters[0];
    offset_ = parameters[1];
    degree_ = parameters[2];
  }

  int64_t count() const { return count_; }
  int64_t cost() const { return count_ * (features_ + 32); }

  void write(int64_t row, std::span<double> out) const {
    const double* x = rows_ + row * features_;
    for (int64_t at = 0; at < count_; ++at) {
      pace(features_ + 32);
      const float* vector = vectors_.data() + at * features_;
      if (kind_ == Kind::kRadial) {
        out[at] = std::exp(
            -gamma_ * sum_of(features_, [&](int64_t i) { return (x[i] - vector[i]) * (x[i] - vector[i]); }));
        continue;
      }
      const double dot = sum_of(features_, [&](int64_t i) { return x[i] * vector[i]; });
      out[at] = kind_ == Kind::kLinear    ? dot
                : kind_ == Kind::kSigmoid ? 1 - 2 / (1 + std::exp(2 * (gamma_ * dot + offset_)))
                                          : power(gamma_ * dot + offset_, degree_);
    }
  }

 private:
  enum class Kind { kLinear, kPolynomial, kRadial, kSigmoid };

  static double power(double x, double degree) {
    return degree == 2 ? x * x : degree == 3 ? x * x * x : std::pow(x, degree);
  }

  const double* rows_;
  int64_t features_;
  int64_t count_;
  std::span<const float> vectors_;
  Kind kind_ = Kind::kLinear;
  double gamma_ = 0;
  double offset_ = 0;
  double degree_ = 0;
};

void infer_regressor(Inference& in) {
  in.output().dtype = DType::kFloat32;
  in.output().shape = Dims{feature_rows(in), 1};
}

void regress(KernelCall& k) {
  const int64_t supports = k.get_int("n_supports");
  const Likeness likeness(k, supports, 1);
  const std::span<const float> weights = at_least(k, "coefficients", supports);
  const double bias = at_least(k, "rho", 1)[0];
  const bool is_one_class = k.get_bool("one_class");
  const PostTransform transform = post_transform_of(k);
  const std::span<double> scores = k.output_as<double>();
  k.threads().for_ranges(std::ssize(scores), likeness.cost(), [&](int64_t begin, int64_t end) {
    std::vector<double> like(likeness.count());
    for (int64_t row = begin; row < end; ++row) {
      likeness.write(row, like);
      const double score =
          bias + (supports > 0 ? sum_of(supports, [&](int64_t i) { return weights[i] * like[i]; }) : like[0]);
      scores[row] = !is_one_class ? score : score > 0 ? 1 : -1;
      transform_scores(transform, scores.subspan(row, 1));
    }
  });
}

/// Where each class's support vectors start, and then their count. Empty for a linear machine.
Ints class_starts(const Call& call, int64_t classes) {
  if (!call.has("vectors_per_class")) return {};
  Ints starts = {0};
  for (const int64_t count : call.get_ints("vectors_per_class")) {
    if (count < 0 || count > INT32_MAX)
      fail(ErrorKind::kInvalidModel, "a class cannot have {} support vectors", count);
    starts.push_back(starts.back() + count);
  }
  if (starts.back() == 0) return {};
  if (std::ssize(starts) != classes + 1 || classes < 2) {
    fail(ErrorKind::kInvalidModel,
         "vectors_per_class needs a count for each of two or more classes, but has {} for {}",
         starts.size() - 1, classes);
  }
  return starts;
}

/// Without probabilities, three or more classes get a score for each pair.
void infer_machine(Inference& in) {
  infer_classifier(in);
  const int64_t classes = class_labels(in).size();
  if (!class_starts(in, classes).empty() && floats(in, "prob_a").empty() && classes > 2)
    in.output(1).shape->back() = classes * (classes - 1) / 2;
}

/// The classes' probabilities p from `beats[i * classes + j]`, that of i given i or j. This is the second
/// method of Wu, Lin and Weng, which minimises p'Qp one coordinate at a time. It stops where LIBSVM does, as
/// that shows in the third digit.
void couple(std::span<const double> beats, std::span<double> p) {
  const int64_t classes = std::ssize(p);
  const auto r = [&](int64_t i, int64_t j) { return beats[i * classes + j]; };
  std::vector<double> q(beats.size());
  for (int64_t i = 0; i < classes; ++i) {
    for (int64_t j = 0; j < classes; ++j) q[i * classes + j] = -r(j, i) * r(i, j);
    q[i * classes + i] = sum_of(classes, [&](int64_t j) { return r(j, i) * r(j, i); });
  }
  std::fill(p.begin(), p.end(), 1 / static_cast<double>(classes));
  std::vector<double> slope(classes);
  for (int64_t sweep = 0; sweep < std::max<int64_t>(100, classes); ++sweep) {
    pace(4 * classes * classes);
    for (int64_t i = 0; i < classes; ++i)
      slope[i] = sum_of(classes, [&](int64_t j) { return q[i * classes + j] * p[j]; });
    const auto level = [&] { return sum_of(classes, [&](int64_t i) { return p[i] * slope[i]; }); };
    const auto is_level = [mean = level(), tolerance = 0.005 / static_cast<double>(classes)](double value) {
      return std::abs(value - mean) < tolerance;
    };
    if (std::all_of(slope.begin(), slope.end(), is_level)) return;
    for (int64_t i = 0; i < classes; ++i) {
      const double step = (level() - slope[i]) / q[i * classes + i];
      p[i] += step;
      for (int64_t j = 0; j < classes; ++j) {
        slope[j] = (slope[j] + step * q[i * classes + j]) / (1 + step);
        p[j] /= 1 + step;
      }
    }
  }
}

void classify_linearly(KernelCall& k, int64_t classes) {
  const Likeness likeness(k, 0, classes);
  const double bias = at_least(k, "rho", 1)[0];
  const int64_t rows = k.output_shape()[0];
  std::vector<double> scores(rows * classes);
  for (int64_t row = 0; row < rows; ++row)
    likeness.write(row, std::span(scores).subspan(row * classes, classes));
  for (double& score : scores) score += bias;
  classify(k, scores, classes, {});
}

/// Each pair of classes has a machine, and the class that wins most often is chosen.
void classify_by_pairs(KernelCall& k) {
  const int64_t classes = class_labels(k).size();
  const Ints starts = class_starts(k, classes);
  if (starts.empty()) return classify_linearly(k, classes);
  const int64_t supports = starts.back();
  const int64_t pairs = classes * (classes - 1) / 2;
  const Likeness likeness(k, supports, 0);
  const std::span<const float> weights =
      at_least(k, "coefficients", element_count(Ints{classes - 1, supports}));
  const std::span<const float> biases = at_least(k, "rho", pairs);
  const bool has_chances = !floats(k, "prob_a").empty();
  const std::span<const float> slopes = at_least(k, "prob_a", has_chances ? pairs : 0);
  const std::span<const float> offsets = at_least(k, "prob_b", has_chances ? pairs : 0);
  const PostTransform transform = post_transform_of(k);
  const Shape shape = k.output_shape(1);
  const std::span<double> scores = k.output_as<double>(1);
  Ints chosen(shape[0]);
  k.threads().for_ranges(shape[0], likeness.cost() + std::ssize(weights), [&](int64_t begin, int64_t end) {
    std::vector<double> like(supports);
    std::vector<double> beats(has_chances ? classes * classes : 0);
    Ints wins;
    // A vector has a weight against each class but its own.
    const auto pull = [&](int64_t own, int64_t other) {
      const float* weight = weights.data() + (other < own ? other : other - 1) * supports + starts[own];
      return sum_of(starts[own + 1] - starts[own],
                    [&](int64_t i) { return weight[i] * like[starts[own] + i]; });
    };
    for (int64_t row = begin; row < end; ++row) {
      const std::span<double> line = scores.subspan(row * shape[1], shape[1]);
      likeness.write(row, like);
      wins.assign(classes, 0);
      for (int64_t i = 0, pair = 0; i < classes; ++i) {
        pace(supports + classes);
        for (int64_t j = i + 1; j < classes; ++j, ++pair) {
          const double score = biases[pair] + pull(i, j) + pull(j, i);
          ++wins[score > 0 ? i : j];
          if (has_chances) {
            constexpr double kLeast = 1e-7;
            const double chance =
                std::clamp(1 / (1 + std::exp(score * slopes[pair] + offsets[pair])), kLeast, 1 - kLeast);
            beats[i * classes + j] = chance;
            beats[j * classes + i] = 1 - chance;
          } else if (classes == 2) {
            line[0] = -score;
            line[1] = score;
          } else {
            line[pair] = score;
          }
        }
      }
      if (has_chances) couple(beats, line);
      chosen[row] = std::max_element(wins.begin(), wins.end()) - wins.begin();
      transform_scores(transform, line);
    }
  });
  write_labels(k, chosen);
}

Op machine(const char* type, std::initializer_list<const char*> optional) {
  return ml_op(type, optional)
      .required("coefficients")
      .required("rho")
      .optional("support_vectors")
      .optional("kernel_params")
      .optional("post_transform")
      .attribute("kernel_type", "LINEAR");
}

}  // namespace

void add_ml_support_vectors(Registry& registry) {
  registry.add(machine("SVMRegressor", {})
                   .attribute("n_supports", 0)
                   .attribute("one_class", 0)
                   .infer(infer_regressor)
                   .reference(regress));
  registry.add(machine("SVMClassifier",
                       {"classlabels_ints", "classlabels_strings", "prob_a", "prob_b", "vectors_per_class"})
                   .outputs(2)
                   .infer(infer_machine)
                   .reference(classify_by_pairs));
}

}  // namespace tensorgraft
