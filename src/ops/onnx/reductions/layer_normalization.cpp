// Normalisation over the trailing axes: LayerNormalization and RMSNormalization.

#include <cmath>

#include "core/arrays/strided_copy.h"
#include "core/arrays/vector_loop.h"
#include "core/threads/watch.h"
#include "ops/input_checks.h"
#include "ops/kernel.h"
#include "ops/onnx/reductions/moments.h"
#include "ops/registry.h"

namespace tensorgraft {
namespace {

/// Returns the shape of the statistics.
Dims infer_rows(Inference& in) {
  Dims shape = in.shape(0);
  in.output().shape = shape;
  expect_broadcast_to(in, 1, "the scale", shape);
  expect_broadcast_to(in, 2, "the bias", shape);
  for (size_t i = normalize_axis(in.get_int("axis"), in.rank(0)); i < shape.size(); ++i) shape[i] = 1;
  return shape;
}

void infer_layer_normalization(Inference& in) {
  in.output(0).dtype = in.type(0).dtype;
  in.output(1).dtype = in.output(2).dtype = in.get_dtype("stash_type");
  in.output(1).shape = in.output(2).shape = infer_rows(in);
}

void infer_rms_normalization(Inference& in) {
  in.output().dtype = in.type(1).dtype;
  infer_rows(in);
}

/// A scale or bias with an element for each of a row's. All rows share them, unless it has more axes.
template <class T>
class RowParameter {
 public:
  RowParameter(const Tensor& given, IntSpan shape, int axis) : values_(convert(given, dtype_of<T>())) {
    const IntSpan row = shape.subspan(axis);
    const IntSpan own = given.shape();
    const bool shared = own.size() <= row.size() || element_count(own.first(own.size() - row.size())) == 1;
    stride_ = shared ? 0 : element_count(row);
    const IntSpan target = shared ? row : shape;
    if (given.size() == element_count(target)) return;
    Tensor spread(dtype_of<T>(), {target.begin(), target.end()});
    StridedCopy(spread.dtype(), target,
                broadcast_strides(own.last(std::min(own.size(), target.size())), target),
                dense_strides(target))(values_.bytes(), spread.bytes());
    values_ = spread;
  }

  const T* row(int64_t index) const { return values_.data<T>().data() + index * stride_; }

 private:
  Tensor values_;
  int64_t stride_;
};

template <class T>
void normalize_rows(KernelCall& k, bool centred) {
  const IntSpan shape = k.input().shape();
  const int axis = normalize_axis(k.get_int("axis"), k.input().rank());
  const int64_t size = element_count(shape.subspan(axis));
  const double epsilon = k.get_float("epsilon");
  const T* input = k.input_as<T>().data();
  const RowParameter<T> scales(k.input(1), shape, axis);
  std::optional<RowParameter<T>> biases;
  if (k.has_input(2)) biases.emplace(k.input(2), shape, axis);
  T* output = k.output_as<T>().data();
  T* means = k.has_output(1) ? k.output_as<T>(1).data() : nullptr;
  T* factors = k.has_output(2) ? k.output_as<T>(2).data() : nullptr;
  if (size == 0 && means == nullptr && factors == nullptr) return;
  k.threads().for_ranges(element_count(shape.first(axis)), size, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      const T* x = input + row * size;
      T* y = output + row * size;
      const auto square = [x](int64_t i) { return double{x[i]} * x[i]; };
      const Moments moments =
          centred ? moments_of(x, size) : Moments{0, vector_sum(size, square) / static_cast<double>(size)};
      const double factor = 1 / std::sqrt(moments.variance + epsilon);
      in_paced_ranges(size, [&](int64_t from, int64_t to) {
        T* out = y + from;
        vector_loop(to - from, [=, in = x + from, scale = scales.row(row) + from](int64_t i) {
          out[i] = static_cast<T>(moments.deviation_of(in[i]) * factor * scale[i]);
        });
        if (biases)
          vector_loop(to - from, [out, bias = biases->row(row) + from](int64_t i) { out[i] += bias[i]; });
      });
      if (means != nullptr) means[row] = static_cast<T>(moments.mean);
      if (factors != nullptr) factors[row] = static_cast<T>(factor);
    }
  });
}

void normalize(KernelCall& k, bool centred) {
  with_float_type(k.input().dtype(), [&]<class T>(T) { normalize_rows<T>(k, centred); });
}

Op row_normalization(const char* type) {
  return Op(type).attribute("axis", -1).attribute("epsilon", 1e-5).attribute("stash_type", 1);
}

}  // namespace

void add_layer_normalization(Registry& registry) {
  // ONNX Runtime's optimiser writes LayerNormalization into files older than its version 17.
  registry.add(row_normalization("LayerNormalization")
                   .inputs(2, 3)
                   .outputs(1, 3)
                   .infer(infer_layer_normalization)
                   .reference([](KernelCall& k) { normalize(k, true); }));
  registry.add(row_normalization("RMSNormalization")
                   .since(23)
                   .inputs(2)
                   .infer(infer_rms_normalization)
                   .reference([](KernelCall& k) { normalize(k, false); }));
}

}  // namespace tensorgraft
