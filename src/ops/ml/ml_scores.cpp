#include "ops/ml/ml_scores.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/arrays/strided_copy.h"
#include "core/threads/watch.h"
#include "ops/input_checks.h"

namespace tensorgraft {
namespace {

/// The inverse of the normal distribution function, by Newton's method on the logarithm of its lower tail.
/// That is concave, so the steps close in from one side.
double probit(double p) {
  if (!(p > 0 && p < 1)) return p == 0 ? -INFINITY : p == 1 ? INFINITY : NAN;
  const double tail = std::min(p, 1 - p);
  double x = -std::sqrt(-2 * std::log(2 * tail));
  for (int step = 0; step < 6; ++step) {
    const double below = std::erfc(-x / std::numbers::sqrt2) / 2;
    x -= std::log(below / tail) * below * std::sqrt(2 * std::numbers::pi) * std::exp(x * x / 2);
  }
  return p < 0.5 ? x : -x;
}

void softmax(std::span<double> scores, bool keeps_zeros) {
  double peak = -INFINITY;
  for (const double score : scores) peak = keeps_zeros && score == 0 ? peak : std::max(peak, score);
  double sum = 0;
  for (double& score : scores) sum += score = keeps_zeros && score == 0 ? 0 : std::exp(score - peak);
  for (double& score : scores) score /= sum == 0 ? 1 : sum;
}

template <class T>
Tensor list_tensor(const std::vector<T>& values) {
  return Tensor::borrow(dtype_of<T>(), {std::ssize(values)}, values.data());
}

}  // namespace

PostTransform post_transform_of(const Call& call) {
  const Attribute* attribute = call.node().attribute("post_transform");
  if (attribute == nullptr) return PostTransform::kNone;
  if (const int64_t* code = attribute->get<int64_t>()) {
    if (*code < 0 || *code > 4)
      fail(ErrorKind::kInvalidModel, "post_transform must be 0 to 4 but is {}", *code);
    return static_cast<PostTransform>(*code);
  }
  return static_cast<PostTransform>(
      choice_attribute(call, "post_transform", {"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"}));
}

void transform_scores(PostTransform transform, std::span<double> scores) {
  if (transform == PostTransform::kNone) return;
  pace(16 * std::ssize(scores));
  if (transform == PostTransform::kSoftmax || transform == PostTransform::kSoftmaxZero) {
    softmax(scores, transform == PostTransform::kSoftmaxZero);
  } else {
    for (double& score : scores) {
      score = transform == PostTransform::kProbit ? probit(score) : 1 / (1 + std::exp(-score));
    }
  }
}

Tensor attribute_values(const Call& call, std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    const Attribute* attribute = call.node().attribute(name);
    if (attribute == nullptr) continue;
    if (const auto* values = attribute->get<Ints>()) return list_tensor(*values);
    if (const auto* values = attribute->get<std::vector<float>>()) return list_tensor(*values);
    if (const auto* values = attribute->get<std::vector<std::string>>()) return list_tensor(*values);
    return call.get_tensor(name)->tensor();
  }
  return {};
}

void copy_element(const Tensor& from, int64_t from_index, Tensor& to, int64_t to_index) {
  pace(8);
  const size_t width = size_of(from.dtype());
  copy_elements(from.dtype(), from.bytes() + from_index * width, to.bytes() + to_index * width, 1);
}

Dim feature_rows(const Inference& in) {
  if (in.rank(0) != 1 && in.rank(0) != 2)
    fail("the features must have rank 1 or 2 but are {}", in.describe(0));
  return in.rank(0) == 1 ? 1 : in.shape(0)[0];
}

Tensor class_labels(const Call& call) {
  Tensor labels = attribute_values(call, {"classlabels_strings", "classlabels_ints", "classlabels_int64s"});
  if (labels.size() == 0) fail(ErrorKind::kInvalidModel, "{} needs class labels", call.op().type);
  return labels;
}

void infer_classifier(Inference& in) {
  const Tensor labels = class_labels(in);
  in.output(0).dtype = labels.dtype();
  in.output(1).dtype = DType::kFloat32;
  in.output(0).shape = Dims{feature_rows(in)};
  in.output(1).shape = Dims{feature_rows(in), labels.size()};
}

int64_t choose_class(std::span<double> scores, int64_t given, SingleScore single) {
  // The scores are compared as they are returned. Five votes of 0.1F are a tie, though as doubles they exceed
  // 0.5.
  if (given == std::ssize(scores)) {
    // Which class wins is hard to guess, so nothing branches on it.
    int64_t best = 0;
    auto peak = static_cast<float>(scores[0]);
    for (int64_t i = 1; i < given; ++i) {
      const auto score = static_cast<float>(scores[i]);
      best += (i - best) * static_cast<int64_t>(peak < score);
      peak = std::max(peak, score);
    }
    return best;
  }
  scores[0] = single.total - scores[1];
  return static_cast<float>(single.threshold) < static_cast<float>(scores[1]) ? 1 : 0;
}

void write_labels(KernelCall& k, IntSpan chosen) {
  const Tensor labels = class_labels(k);
  Tensor output = k.allocate(0);
  const auto write = [&](auto from, auto to) {
    paced_loop(std::ssize(chosen), [&](int64_t row) { to[row] = from[chosen[row]]; });
  };
  labels.dtype() == DType::kString ? write(labels.data<std::string>(), output.data<std::string>())
                                   : write(labels.data<int64_t>(), output.data<int64_t>());
}

void classify(KernelCall& k, std::span<const double> scores, int64_t scores_per_row, SingleScore single) {
  const Shape shape = k.output_shape(1);
  const int64_t classes = shape[1];
  if (scores_per_row != classes && (scores_per_row != 1 || classes != 2)) {
    fail(ErrorKind::kInvalidModel, "there are {} classes but {} scores for each row", classes,
         scores_per_row);
  }
  const PostTransform transform = post_transform_of(k);
  const std::span<double> all = k.output_as<double>(1);
  Ints chosen(shape[0]);
  k.threads().for_ranges(shape[0], 32 * classes, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      const std::span<double> line = all.subspan(row * classes, classes);
      std::copy_n(&scores[row * scores_per_row], scores_per_row, line.end() - scores_per_row);
      chosen[row] = choose_class(line, scores_per_row, single);
      transform_scores(transform, line);
    }
  });
  write_labels(k, chosen);
}

Op ml_op(const char* type, std::initializer_list<const char*> optional) {
  Op op(type, kMlDomain);
  for (const char* name : optional) op.optional(name);
  return op;
}

}  // namespace tensorgraft
