// NegativeLogLikelihoodLoss and SoftmaxCrossEntropyLoss.

#include "core/threads/watch.h"
#include "ops/expansion.h"
#include "ops/input_checks.h"
#include "ops/kernel.h"
#include "ops/registry.h"

namespace tensorgraft {
namespace {

enum class Reduction { kNone, kSum, kMean };

Reduction reduction_of(const Call& call) {
  return Reduction{choice_attribute(call, "reduction", {"none", "sum", "mean"})};
}

void infer_loss(Inference& in) {
  in.output(0).dtype = in.output(1).dtype = in.type(0).dtype;
  Dims shape = shape_of_least_rank(in, 0, 2);
  in.output(1).shape = shape;
  expect_shape(in, 2, "the weights", {shape[1]});
  shape.erase(shape.begin() + 1);
  expect_shape(in, 1, "the labels", shape);
  expect_integers(in, 1, "the labels");
  in.output(0).shape = reduction_of(in) == Reduction::kNone ? shape : Dims();
}

void negative_log_likelihood(KernelCall& k) {
  const int64_t classes = k.input().shape()[1];
  const int64_t area = element_count(IntSpan(k.input().shape()).subspan(2));
  const std::span<const int64_t> labels = k.input_as<int64_t>(1);
  const double* weights = k.has_input(2) ? k.input_as<double>(2).data() : nullptr;
  const std::optional<int64_t> ignored =
      k.has("ignore_index") ? std::optional(k.get_int("ignore_index")) : std::nullopt;
  const Reduction reduction = reduction_of(k);
  const std::span<double> out = k.output_as<double>();
  with_float_type(k.input().dtype(), [&]<class T>(T) {
    const T* x = k.input_as<T>().data();
    double total_loss = 0;
    double total_weight = 0;
    for (int64_t i = 0; i < std::ssize(labels); ++i) {
      pace(16);
      const int64_t label = labels[i];
      double loss = 0;
      if (label != ignored) {
        if (label < 0 || label >= classes) fail("label {} is out of range for {} classes", label, classes);
        const double weight = weights != nullptr ? weights[label] : 1;
        loss = -weight * x[(i / area * classes + label) * area + i % area];
        total_weight += weight;
      }
      total_loss += loss;
      if (reduction == Reduction::kNone) out[i] = loss;
    }
    if (reduction != Reduction::kNone)
      out[0] = reduction == Reduction::kSum ? total_loss : total_loss / total_weight;
  });
}

void expand_cross_entropy(Expansion& e) {
  Value* logs = e("LogSoftmax", {e.input(0)}, {{"axis", 1}});
  e.set_output(0, e("NegativeLogLikelihoodLoss", {logs, e.input(1), e.input(2)}, e.node().attributes));
  e.set_output(1, logs);
}

Op loss_op(const char* type) {
  return Op(type)
      .since(12)
      .inputs(2, 3)
      .attribute("reduction", "mean")
      .optional("ignore_index")
      .infer(infer_loss);
}

}  // namespace

void add_loss(Registry& registry) {
  registry.add(loss_op("NegativeLogLikelihoodLoss").reference(negative_log_likelihood));
  registry.add(loss_op("SoftmaxCrossEntropyLoss").outputs(1, 2).traits(kWidens).expand(expand_cross_entropy));
}

}  // namespace tensorgraft
