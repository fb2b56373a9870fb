// FlexAttention: attention whose scores and probabilities may each pass through a graph.

#include <algorithm>
#include <cmath>
#include <functional>

#include "core/threads/watch.h"
#include "ops/infer_types.h"
#include "ops/input_checks.h"
#include "ops/kernel.h"
#include "ops/registry.h"
#include "ops/routines.h"

namespace tensorgraft {
namespace {

Dims result_shape(const Dims& q, const Dims& k, const Dims& v) {
  if (q.size() != 4 || k.size() != 4 || v.size() != 4 || differ(q[0], k[0]) || differ(q[3], k[3]) ||
      !std::equal(k.begin(), k.end() - 1, v.begin(), std::not_fn(differ))) {
    fail("Q {}, K {} and V {} do not fit together as [batch, heads, tokens, size]", to_string(q),
         to_string(k), to_string(v));
  }
  divide_evenly(q[1], k[1], "the number of query heads");
  return {q[0], q[1], q[2], v[3]};
}

DType precision_of(const Call& call, DType input) {
  if (call.has("softmax_precision")) return call.get_dtype("softmax_precision");
  return input == DType::kFloat64 ? input : DType::kFloat32;
}

void infer_flex_attention(Inference& in) {
  in.output().dtype = in.type(0).dtype;
  expect_dtype_of_first(in, {1, 2});
  const Dims& q = in.shape(0);
  in.output().shape = result_shape(q, in.shape(1), in.shape(2));
  const Type scores = Type::of(precision_of(in, in.dtype(0)), {q[0], q[1], q[2], in.shape(1)[2]});
  for (const Body& body : in.node().bodies()) infer_body(in, *body.block, {&scores, 1});
}

/// `x` in the precision of the softmax, after the graph `name` if the node has it, and as `T`s again.
template <class T>
Tensor modified(KernelCall& k, const char* name, Tensor x) {
  x = convert(x, precision_of(k, k.input().dtype()));
  if (k.node().body(name) == nullptr) return convert(x, dtype_of<T>());
  const std::vector<Datum> results = k.run_body(name, {x});
  if (results.size() != 1 || results[0].tensor().shape() != x.shape() || results[0].dtype() != x.dtype()) {
    fail(ErrorKind::kInvalidModel, "'{}' must give one output, like its input {}", name, describe(x));
  }
  return convert(results[0].tensor(), dtype_of<T>());
}

template <class T>
Tensor softmax_of(const Tensor& scores) {
  Tensor result = scores.clone();
  const int64_t keys = scores.shape().back();
  for (int64_t at = 0; at < scores.size(); at += keys) {
    pace(16 * keys);
    const std::span<T> row = result.data<T>().subspan(at, keys);
    const T peak = *std::max_element(row.begin(), row.end());
    double sum = 0;
    for (T& value : row) sum += value = std::exp(value - peak);
    for (T& value : row) value = static_cast<T>(value / sum);
  }
  return result;
}

/// Multiplies the rows of all the query heads that share a key head by that head's matrix.
template <class T>
Tensor multiply_heads(const KernelCall& k, const Tensor& left, const Tensor& right, bool transposed) {
  const Shape& shape = right.shape();
  const int64_t depth = left.shape()[3];
  const int64_t columns = shape[transposed ? 2 : 3];
  Tensor result(dtype_of<T>(), {shape[0], left.shape()[1], left.shape()[2], columns});
  if (result.size() == 0) return result;
  const int64_t rows = left.shape()[1] / shape[1] * left.shape()[2];
  for (int64_t head = 0; head < shape[0] * shape[1]; ++head) {
    const T* matrix = right.data<T>().data() + head * depth * columns;
    const StridedMatrix<T> view{matrix, transposed ? 1 : columns, transposed ? depth : 1};
    const LinearMap<T> map = k.routines().linear_map({rows, columns, depth}, view, k.threads());
    map(left.data<T>().data() + head * rows * depth, rows, &result.data<T>()[head * rows * columns], columns);
  }
  return result;
}

template <class T>
void attend(KernelCall& k) {
  const auto in = [&](size_t index) { return convert(k.input(index), dtype_of<T>()); };
  const double scale = k.has("scale") ? k.get_float("scale") : 1 / std::sqrt(k.input().shape()[3]);
  Tensor scores = multiply_heads<T>(k, in(0), in(1), true);
  for (T& score : scores.data<T>()) score *= static_cast<T>(scale);
  const Tensor weights = modified<T>(k, "prob_mod", softmax_of<T>(modified<T>(k, "score_mod", scores)));
  k.set_output(0, convert(multiply_heads<T>(k, weights, in(2), false), k.input().dtype()));
}

void flex_attention(KernelCall& k) {
  const DType dtype = k.input().dtype();
  with_float_type(dtype == DType::kFloat64 ? dtype : precision_of(k, dtype),
                  [&]<class T>(T) { attend<T>(k); });
}

}  // namespace

void add_flex_attention(Registry& registry) {
  registry.add(Op("FlexAttention", "ai.onnx.preview")
                   .inputs(3)
                   .optional("scale")
                   .optional("softmax_precision")
                   .optional("score_mod")
                   .optional("prob_mod")
                   .infer(infer_flex_attention)
                   .reference(flex_attention));
}

}  // namespace tensorgraft
