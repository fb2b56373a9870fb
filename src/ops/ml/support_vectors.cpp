#include "ops/ml/support_vectors.h"

#include <algorithm>
#include <cmath>

#include "core/threads/watch.h"
#include "ops/input_checks.h"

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

/// The classes' probabilities p from `beats[i * classes + j]`, that of i given i or j. This is the second
/// method of Wu, Lin and Weng, which minimises p'Qp one coordinate at a time. It stops where LIBSVM does, as
/// that shows in the third digit.
void couple(std::span<const double> beats, std::span<double> p, std::span<double> room) {
  const int64_t classes = std::ssize(p);
  const auto r = [&](int64_t i, int64_t j) { return beats[i * classes + j]; };
  const std::span<double> q = room.first(beats.size());
  for (int64_t i = 0; i < classes; ++i) {
    for (int64_t j = 0; j < classes; ++j) q[i * classes + j] = -r(j, i) * r(i, j);
    q[i * classes + i] = sum_of(classes, [&](int64_t j) { return r(j, i) * r(j, i); });
  }
  std::fill(p.begin(), p.end(), 1 / static_cast<double>(classes));
  const std::span<double> slope = room.subspan(beats.size(), classes);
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
      const double shrinking = 1 / (1 + step);
      for (int64_t j = 0; j < classes; ++j) {
        slope[j] = (slope[j] + step * q[i * classes + j]) * shrinking;
        p[j] *= shrinking;
      }
    }
  }
}

}  // namespace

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

SupportVectorMachine::SupportVectorMachine(const Call& call, int64_t feature_count)
    : features(feature_count), transform(post_transform_of(call)) {
  if (call.op().type == "SVMClassifier") {
    classes = class_labels(call).size();
    starts = class_starts(call, classes);
    has_supports = !starts.empty();
    count = has_supports ? starts.back() : classes;
  } else {
    has_supports = call.get_int("n_supports") > 0;
    count = std::max<int64_t>(call.get_int("n_supports"), 1);
    is_one_class = call.get_bool("one_class");
  }
  const char* name = has_supports ? "support_vectors" : "coefficients";
  vectors = floats(call, name);
  if (std::ssize(vectors) != element_count(Ints{count, features}))
    fail("the {} values of '{}' are not {} vectors of {} features", vectors.size(), name, count, features);
  const int64_t pairs = has_supports && classes > 0 ? classes * (classes - 1) / 2 : 1;
  biases = at_least(call, "rho", pairs);
  if (!has_supports) return;
  kernel = static_cast<Kernel>(choice_attribute(call, "kernel_type", {"LINEAR", "POLY", "RBF", "SIGMOID"}));
  if (!floats(call, "kernel_params").empty()) {
    const std::span<const float> parameters = at_least(call, "kernel_params", 3);
    gamma = parameters[0];
    offset = parameters[1];
    degree = parameters[2];
  }
  weights = at_least(call, "coefficients", element_count(Ints{std::max<int64_t>(classes - 1, 1), count}));
  if (classes == 0 || floats(call, "prob_a").empty()) return;
  slopes = at_least(call, "prob_a", pairs);
  intercepts = at_least(call, "prob_b", pairs);
}

int64_t SupportVectorMachine::finish(Pull pull, std::span<double> scores, std::vector<double>& room) const {
  constexpr float kOne = 1;
  int64_t chosen = 0;
  if (has_supports && classes > 0) {
    chosen = vote(pull, scores, room);
  } else if (has_supports) {
    scores[0] = biases[0] + pull(weights.data(), 0, count);
  } else {
    for (int64_t i = 0; i < count; ++i) scores[i] = biases[0] + pull(&kOne, i, 1);
    chosen = choose_class(scores, count, {});
  }
  if (is_one_class) scores[0] = scores[0] > 0 ? 1 : -1;
  transform_scores(transform, scores);
  return chosen;
}

/// Each pair of classes has a machine, and the class that wins most often is chosen.
int64_t SupportVectorMachine::vote(Pull pull, std::span<double> scores, std::vector<double>& room) const {
  const int64_t square = slopes.empty() ? 0 : classes * classes;
  room.assign(2 * (classes + square), 0);
  const std::span<double> wins = std::span(room).first(classes);
  const std::span<double> beats = std::span(room).subspan(classes, square);
  // A vector has a weight against each class but its own.
  const auto against = [&](int64_t own, int64_t other) {
    return pull(weights.data() + (other < own ? other : other - 1) * count + starts[own], starts[own],
                starts[own + 1] - starts[own]);
  };
  for (int64_t i = 0, pair = 0; i < classes; ++i) {
    pace(count + classes);
    for (int64_t j = i + 1; j < classes; ++j, ++pair) {
      const double score = biases[pair] + against(i, j) + against(j, i);
      ++wins[score > 0 ? i : j];
      if (!slopes.empty()) {
        constexpr double kLeast = 1e-7;
        const double chance =
            std::clamp(1 / (1 + std::exp(score * slopes[pair] + intercepts[pair])), kLeast, 1 - kLeast);
        beats[i * classes + j] = chance;
        beats[j * classes + i] = 1 - chance;
      } else if (classes == 2) {
        scores[0] = -score;
        scores[1] = score;
      } else {
        scores[pair] = score;
      }
    }
  }
  if (!slopes.empty()) couple(beats, scores, std::span(room).subspan(classes + square));
  return std::max_element(wins.begin(), wins.end()) - wins.begin();
}

}  // namespace tensorgraft
