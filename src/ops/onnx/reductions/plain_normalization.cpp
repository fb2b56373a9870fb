// Normalisation without learnt parameters: LpNormalization, LRN and MeanVarianceNormalization.

#include <algorithm>
#include <cmath>

#include "core/arrays/vector_loop.h"
#include "core/threads/watch.h"
#include "ops/expansion.h"
#include "ops/input_checks.h"
#include "ops/kernel.h"
#include "ops/registry.h"

namespace tensorgraft {
namespace {

void infer_lp_normalization(Inference& in) {
  same_as_input(in);
  if (in.get_int("p") != 1 && in.get_int("p") != 2) {
    fail(ErrorKind::kInvalidModel, "attribute 'p' must be 1 or 2 but is {}", in.get_int("p"));
  }
  normalize_axis(in.get_int("axis"), in.rank(0));
}

void lp_normalization(KernelCall& k) {
  const IntSpan shape = k.input().shape();
  const int axis = normalize_axis(k.get_int("axis"), k.input().rank());
  const int64_t size = shape[axis];
  const int64_t stride = element_count(shape.subspan(axis + 1));
  const bool squares = k.get_int("p") == 2;
  with_float_type(k.input().dtype(), [&]<class T>(T) {
    const T* x = k.input_as<T>().data();
    const std::span<T> y = k.output_as<T>();
    if (y.empty()) return;
    k.threads().for_ranges(std::ssize(y) / size, 4 * size, [&](int64_t begin, int64_t end) {
      for (int64_t line = begin; line < end; ++line) {
        const int64_t start = line / stride * size * stride + line % stride;
        const auto at = [&](int64_t i) { return start + i * stride; };
        double norm = 0;
        paced_loop(size,
                   [&](int64_t i) { norm += squares ? double{x[at(i)]} * x[at(i)] : std::abs(x[at(i)]); });
        if (squares) norm = std::sqrt(norm);
        paced_loop(size, [&](int64_t i) { y[at(i)] = norm == 0 ? 0 : static_cast<T>(x[at(i)] / norm); });
      }
    });
  });
}

void infer_lrn(Inference& in) {
  same_as_input(in);
  positive_attribute(in, "size");
  shape_of_least_rank(in, 0, 2);
}

template <class T>
void normalize_across_channels(KernelCall& k) {
  const int64_t channels = k.input().shape()[1];
  const int64_t area = element_count(IntSpan(k.input().shape()).subspan(2));
  const int64_t size = k.get_int("size");
  const T factor = k.get_float("alpha") / static_cast<T>(size);
  const T bias = k.get_float("bias");
  const T beta = k.get_float("beta");
  const T* x = k.input_as<T>().data();
  const std::span<T> y = k.output_as<T>();
  if (y.empty()) return;
  k.threads().for_ranges(std::ssize(y) / area, 20 * area, [&](int64_t begin, int64_t end) {
    for (int64_t plane = begin; plane < end; ++plane) {
      const int64_t channel = plane % channels;
      const T* in = x + plane * area;
      T* out = &y[plane * area];
      std::fill_n(out, area, T{});
      for (int64_t d = -std::min(channel, (size - 1) / 2); d <= std::min(channels - 1 - channel, size / 2);
           ++d) {
        pace(area);
        vector_loop(area, [out, other = in + d * area](int64_t i) { out[i] += other[i] * other[i]; });
      }
      vector_loop(area, [=](int64_t i) { out[i] = bias + factor * out[i]; });
      if (beta == T{0.75}) {
        // The usual exponent, and two roots are much faster than a power.
        vector_loop(area,
                    [=](int64_t i) { out[i] = in[i] / (std::sqrt(out[i]) * std::sqrt(std::sqrt(out[i]))); });
      } else {
        for (int64_t i = 0; i < area; ++i) out[i] = in[i] / std::pow(out[i], beta);
      }
    }
  });
}

void lrn(KernelCall& k) {
  with_float_type(k.input().dtype(), [&]<class T>(T) { normalize_across_channels<T>(k); });
}

void expand_mean_variance_normalization(Expansion& e) {
  Value* x = e.cast(e.input(), e.dtype(0) == DType::kFloat64 ? DType::kFloat64 : DType::kFloat32);
  Value* axes = e.ints(e.get_ints("axes"));
  const auto without_mean = [&](Value* value) { return e("Sub", {value, e("ReduceMean", {value, axes})}); };
  // A large mean is rounded by as much as the elements differ, and the second pass takes that error out.
  Value* centred = without_mean(without_mean(x));
  Value* deviation = e("Sqrt", {e("ReduceMean", {e("Mul", {centred, centred}), axes})});
  Value* divisor = e("Add", {deviation, e.scalar(e.get_float("epsilon"), x)});
  e.set_output(0, e.cast(e("Div", {centred, divisor}), e.dtype(0)));
}

}  // namespace

void add_plain_normalization(Registry& registry) {
  registry.add(Op("LpNormalization")
                   .attribute("axis", -1)
                   .attribute("p", 2)
                   .infer(infer_lp_normalization)
                   .reference(lp_normalization));
  registry.add(Op("LRN")
                   .required("size")
                   .attribute("alpha", 1e-4)
                   .attribute("beta", 0.75)
                   .attribute("bias", 1.0)
                   .infer(infer_lrn)
                   .reference(lrn));
  registry.add(Op("MeanVarianceNormalization")
                   .since(9)
                   .attribute("axes", Ints{0, 2, 3})
                   .attribute("epsilon", 1e-9)
                   .infer(same_as_input)
                   .expand(expand_mean_variance_normalization));
}

}  // namespace tensorgraft
