// Normalisation with a scale and a bias for each channel: BatchNormalization, InstanceNormalization and
// GroupNormalization.

#include <cmath>

#include "core/arrays/vector_loop.h"
#include "core/threads/watch.h"
#include "ops/input_checks.h"
#include "ops/kernel.h"
#include "ops/onnx/reductions/moments.h"
#include "ops/registry.h"

namespace tensorgraft {
namespace {

template <class T>
void normalize_run(const T* x, T* y, int64_t size, Moments moments, double epsilon, double scale,
                   double bias) {
  const double factor = scale / std::sqrt(moments.variance + epsilon);
  in_paced_ranges(size, [&](int64_t begin, int64_t end) {
    vector_loop(end - begin, [=, in = x + begin, out = y + begin](int64_t i) {
      out[i] = static_cast<T>(moments.deviation_of(in[i]) * factor + bias);
    });
  });
}

bool is_training(const Call& call) {
  if (call.version() >= 14) return call.get_bool("training_mode");
  for (size_t i = 1; i < call.output_count(); ++i) {
    if (call.has_output(i)) return true;
  }
  return false;
}

void infer_batch_normalization(Inference& in) {
  same_as_input(in);
  for (size_t i = 1; i < in.output_count(); ++i) {
    if (in.has_output(i) && !is_training(in)) {
      fail(ErrorKind::kInvalidModel, "output {} exists only if 'training_mode' is 1", i);
    }
    in.set_output(i, in.type(3).dtype, in.shape(3));
  }
  const Dims& x = shape_of_least_rank(in, 0, 1);
  Dims channels{x.size() > 1 ? x[1] : 1};
  // Without `spatial`, each position of each channel has its own parameters.
  if (x.size() > 2 && in.has("spatial") && !in.get_bool("spatial")) channels.assign(x.begin() + 1, x.end());
  expect_shape(in, 1, "the scale", channels);
  expect_shape(in, 2, "the bias", channels);
  expect_shape(in, 3, "the mean", channels);
  expect_shape(in, 4, "the variance", channels);
}

/// The moments of the batch itself. Also writes the outputs that come from them.
template <class T>
std::vector<Moments> train(KernelCall& k, const T* x, int64_t area, std::span<const Moments> running) {
  const int64_t channels = std::ssize(running);
  std::vector<Moments> moments;
  for (int64_t c = 0; c < channels; ++c) {
    moments.push_back(moments_of(x + c * area, area, k.input().shape()[0], channels * area));
  }
  for (size_t output = 1; output < k.output_count(); ++output) {
    if (!k.has_output(output)) continue;
    // Outputs 1 and 2 are the running mean and variance, and 3 and 4 are the batch's own.
    const double kept = output <= 2 ? k.get_float("momentum") : 0;
    const auto field = output % 2 == 1 ? &Moments::mean : &Moments::variance;
    const std::span<double> out = k.output_as<double>(output);
    for (int64_t c = 0; c < channels; ++c) out[c] = running[c].*field * kept + moments[c].*field * (1 - kept);
  }
  return moments;
}

template <class T>
void normalize_batch(KernelCall& k) {
  const T* x = k.input_as<T>(0).data();
  const std::span<const T> scale = k.input_as<T>(1);
  const std::span<const T> bias = k.input_as<T>(2);
  const std::span<const double> mean = k.input_as<double>(3);
  const std::span<const double> variance = k.input_as<double>(4);
  const std::span<T> y = k.output_as<T>();
  const int64_t channels = std::ssize(scale);
  const int64_t runs = k.input().shape()[0] * channels;
  const int64_t area = y.empty() ? 0 : std::ssize(y) / runs;
  std::vector<Moments> moments(channels);
  for (int64_t c = 0; c < channels; ++c) moments[c] = {mean[c], variance[c]};
  if (is_training(k)) moments = train<T>(k, x, area, moments);
  if (y.empty()) return;
  const double epsilon = k.get_float("epsilon");
  k.threads().for_ranges(runs, area / 2 + 10, [&](int64_t begin, int64_t end) {
    for (int64_t run = begin; run < end; ++run) {
      const int64_t c = run % channels;
      normalize_run(x + run * area, &y[run * area], area, moments[c], epsilon, scale[c], bias[c]);
    }
  });
}

void batch_normalization(KernelCall& k) {
  with_float_type(k.input().dtype(), [&]<class T>(T) { normalize_batch<T>(k); });
}

void infer_instance_normalization(Inference& in) {
  same_as_input(in);
  const Dim& channels = shape_of_least_rank(in, 0, 2)[1];
  expect_shape(in, 1, "the scale", {channels});
  expect_shape(in, 2, "the bias", {channels});
}

void infer_group_normalization(Inference& in) {
  same_as_input(in);
  const int64_t groups = positive_attribute(in, "num_groups");
  const Dim& channels = shape_of_least_rank(in, 0, 2)[1];
  divide_evenly(channels, groups, "the number of channels");
  // Version 18 has a scale and a bias for each group.
  const Dims parameters{in.version() < 21 ? groups : channels};
  expect_shape(in, 1, "the scale", parameters);
  expect_shape(in, 2, "the bias", parameters);
}

void normalize_groups(KernelCall& k, int64_t groups) {
  with_float_type(k.input().dtype(), [&]<class T>(T) {
    const T* x = k.input_as<T>(0).data();
    const std::span<const T> scale = k.input_as<T>(1);
    const std::span<const T> bias = k.input_as<T>(2);
    const std::span<T> y = k.output_as<T>();
    if (y.empty()) return;
    const int64_t count = k.input().shape()[0] * groups;
    const int64_t size = std::ssize(y) / count;
    const int64_t runs = std::ssize(scale) / groups;
    const int64_t length = size / runs;
    const double epsilon = k.get_float("epsilon");
    k.threads().for_ranges(count, size + 10, [&](int64_t begin, int64_t end) {
      for (int64_t group = begin; group < end; ++group) {
        const Moments moments = moments_of(x + group * size, size);
        for (int64_t run = 0; run < runs; ++run) {
          const int64_t at = group * size + run * length;
          const int64_t c = group % groups * runs + run;
          normalize_run(x + at, &y[at], length, moments, epsilon, scale[c], bias[c]);
        }
      }
    });
  });
}

}  // namespace

void add_channel_normalization(Registry& registry) {
  const Op batch = Op("BatchNormalization")
                       .inputs(5)
                       .attribute("epsilon", 1e-5)
                       .attribute("momentum", 0.9)
                       .infer(infer_batch_normalization)
                       .reference(batch_normalization);
  registry.add(
      Op(batch).outputs(1, 5).attribute("spatial", 1).optional("is_test").optional("consumed_inputs"));
  registry.add(Op(batch).since(14).outputs(1, 3).attribute("training_mode", 0));
  registry.add(Op("InstanceNormalization")
                   .inputs(3)
                   .attribute("epsilon", 1e-5)
                   .optional("consumed_inputs")
                   .infer(infer_instance_normalization)
                   .reference([](KernelCall& k) { normalize_groups(k, k.input().shape()[1]); }));
  registry.add(Op("GroupNormalization")
                   .since(18)
                   .inputs(3)
                   .required("num_groups")
                   .attribute("epsilon", 1e-5)
                   .attribute("stash_type", 1)
                   .infer(infer_group_normalization)
                   .reference([](KernelCall& k) { normalize_groups(k, k.get_int("num_groups")); }));
}

}  // namespace tensorgraft
