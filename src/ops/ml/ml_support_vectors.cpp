// SVMClassifier and SVMRegressor.

#include <algorithm>
#include <cmath>

#include "core/threads/watch.h"
#include "ops/ml/support_vectors.h"
#include "ops/registry.h"

namespace tensorgraft {
namespace {

void infer_regressor(Inference& in) {
  in.output().dtype = DType::kFloat32;
  in.output().shape = Dims{feature_rows(in), 1};
}

/// Without probabilities, three or more classes get a score for each pair.
void infer_machine(Inference& in) {
  infer_classifier(in);
  const int64_t classes = class_labels(in).size();
  if (!class_starts(in, classes).empty() && (!in.has("prob_a") || in.get_floats("prob_a").empty()) &&
      classes > 2)
    in.output(1).shape->back() = classes * (classes - 1) / 2;
}

/// How like a row of features is to a vector: the machine's kernel function.
double likeness(const SupportVectorMachine& m, const double* x, const float* vector) {
  using Kernel = SupportVectorMachine::Kernel;
  pace(m.features + 32);
  if (m.kernel == Kernel::kRadial)
    return std::exp(-m.gamma *
                    sum_of(m.features, [&](int64_t i) { return (x[i] - vector[i]) * (x[i] - vector[i]); }));
  const double dot = sum_of(m.features, [&](int64_t i) { return x[i] * vector[i]; });
  if (m.kernel == Kernel::kLinear) return dot;
  const double base = m.gamma * dot + m.offset;
  return m.kernel == Kernel::kSigmoid ? std::tanh(base) : std::pow(base, m.degree);
}

void run_machine(KernelCall& k) {
  const SupportVectorMachine m(k, k.input().shape().back());
  const size_t output = m.classes > 0 ? 1 : 0;
  const Shape shape = k.output_shape(output);
  const double* rows = k.input_as<double>().data();
  const std::span<double> scores = k.output_as<double>(output);
  Ints chosen(shape[0]);
  k.threads().for_ranges(shape[0], m.count * (m.features + 32 + m.classes), [&](int64_t begin, int64_t end) {
    std::vector<double> like(m.count);
    std::vector<double> room;
    const auto pull = [&](const float* weights, int64_t first, int64_t count) {
      return sum_of(count, [&](int64_t i) { return weights[i] * like[first + i]; });
    };
    for (int64_t row = begin; row < end; ++row) {
      for (int64_t i = 0; i < m.count; ++i)
        like[i] = likeness(m, rows + row * m.features, m.vectors.data() + i * m.features);
      chosen[row] = m.finish(pull, scores.subspan(row * shape[1], shape[1]), room);
    }
  });
  if (m.classes > 0) write_labels(k, chosen);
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
                   .reference(run_machine));
  registry.add(machine("SVMClassifier",
                       {"classlabels_ints", "classlabels_strings", "prob_a", "prob_b", "vectors_per_class"})
                   .outputs(2)
                   .infer(infer_machine)
                   .reference(run_machine));
}

}  // namespace tensorgraft
