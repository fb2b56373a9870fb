// Operators that make a tensor from attributes and a few numbers: Constant, ConstantOfShape, Range, EyeLike.

#include <algorithm>
#include <cmath>

#include "core/threads/watch.h"
#include "ops/input_checks.h"
#include "ops/kernel.h"
#include "ops/onnx/movement/element_moves.h"
#include "ops/registry.h"
#include "ops/size_assumptions.h"
#include "ops/size_operands.h"
#include "ops/tracking.h"

namespace tensorgraft {
namespace {

template <class T>
WeightPtr list_weight(const std::vector<T>& values) {
  return make_weight(Tensor::of({std::ssize(values)}, values));
}

WeightPtr constant_weight(const Call& call) {
  if (call.has("value")) return call.get_tensor("value");
  if (call.has("value_int")) return make_weight(Tensor::of<int64_t>({}, {call.get_int("value_int")}));
  if (call.has("value_float")) return make_weight(Tensor::of<float>({}, {call.get_float("value_float")}));
  if (call.has("value_string"))
    return make_weight(Tensor::of<std::string>({}, {call.get_string("value_string")}));
  if (call.has("value_ints")) return list_weight(call.get_ints("value_ints"));
  if (call.has("value_floats")) return list_weight(call.get_floats("value_floats"));
  if (call.has("value_strings")) return list_weight(call.get_strings("value_strings"));
  if (call.has("sparse_value")) return call.get_tensor("sparse_value");
  fail(ErrorKind::kInvalidModel, "Constant needs an attribute that gives its value");
}

void infer_constant(Inference& in) {
  const WeightPtr weight = constant_weight(in);
  in.set_output(0, weight->dtype(), to_dims(weight->shape()));
}

void track_constant(Inference& in) {
  in.output().contents = to_dims(to_vector<int64_t>(constant_weight(in)->tensor()));
}

Tensor fill_value(const Call& call) {
  if (!call.has("value")) return Tensor::zeros(DType::kFloat32, {});
  const WeightPtr& value = call.get_tensor("value");
  if (value->size() != 1) {
    fail(ErrorKind::kInvalidModel, "attribute 'value' must hold one element but is {}",
         describe(value->dtype(), value->shape()));
  }
  return value->tensor();
}

void infer_constant_of_shape(Inference& in) {
  in.output().dtype = fill_value(in).dtype();
  Dims shape = in.dims(0);
  for (const Dim& size : shape) requested_size(size, "a size");
  in.output().shape = std::move(shape);
}

void track_constant_of_shape(Inference& in) {
  in.output().contents = Dims(product(*in.output().shape).value(), to_vector<int64_t>(fill_value(in))[0]);
}

void run_constant_of_shape(KernelCall& k) {
  const Tensor value = fill_value(k);
  Tensor output = k.allocate();
  k.threads().for_ranges(output.size(), 1, [&](int64_t begin, int64_t end) {
    fill_elements(value.dtype(), value.bytes(), output.bytes() + begin * size_of(value.dtype()), end - begin);
  });
}

Dim integer_range_size(const Inference& in) {
  const Dim delta = in.dims(2).at(0);
  if (delta == 0) fail("the step of a range cannot be zero");
  if (!differ(delta, 0) && !assume_within(delta, 1, INT64_MAX)) return Dim::unknown();
  return max(ceil_div(in.dims(1).at(0) - in.dims(0).at(0), delta), 0);
}

/// The quotient is taken in double for every type, as in NumPy: in float32 it could round to a whole number.
Dim float_range_size(const Inference& in) {
  std::array<double, 3> values{};
  for (size_t i = 0; i < values.size(); ++i) {
    const std::optional<Tensor> known = in.constant(i);
    if (!known) return Dim::unknown();
    values[i] = to_vector<double>(*known).at(0);
  }
  const auto [start, limit, delta] = values;
  if (delta == 0) fail("the step of a range cannot be zero");
  const double size = std::ceil((limit - start) / delta);
  if (!(size < 0x1p62))
    fail("the range from {} to {} in steps of {} has no finite length", start, limit, delta);
  return size > 0 ? static_cast<int64_t>(size) : 0;
}

void infer_range(Inference& in) {
  const DType dtype = shared_dtype(in);
  bool is_static = true;
  for (size_t i = 0; i < 3; ++i) {
    expect_one_element(in, i);
    is_static = is_static && in.type(i).is_static();
  }
  in.set_output(0, dtype,
                {!is_static        ? Dim::unknown()
                 : is_float(dtype) ? float_range_size(in)
                                   : integer_range_size(in)});
}

void track_range(Inference& in) {
  const Dim start = in.dims(0).at(0);
  const Dim delta = in.dims(2).at(0);
  const int64_t size = product(*in.output().shape).value();
  Dims& contents = in.output().contents.emplace();
  for (int64_t i = 0; i < size; ++i) contents.push_back(stored_as(in.dtype(0), start + delta * i));
}

void run_range(KernelCall& k) {
  with_number_type(k.input().dtype(), [&]<class T>(T) {
    using Wide = std::conditional_t<std::is_integral_v<T>, uint64_t, double>;
    const auto start = static_cast<Wide>(k.input_as<T>(0)[0]);
    const auto delta = static_cast<Wide>(k.input_as<T>(2)[0]);
    const std::span<T> out = k.output_as<T>();
    paced_loop(std::ssize(out),
               [&](int64_t i) { out[i] = static_cast<T>(start + static_cast<Wide>(i) * delta); });
  });
}

void infer_eye_like(Inference& in) {
  in.output().dtype = in.has("dtype") ? in.get_dtype("dtype") : in.type(0).dtype;
  in.output().shape = in.shape_of_rank(0, 2);
}

void run_eye_like(KernelCall& k) {
  const std::span<uint8_t> out = k.output_as<uint8_t>();
  if (out.empty()) return;
  std::fill(out.begin(), out.end(), 0);
  const Shape shape = k.output_shape();
  const int64_t diagonal = std::clamp(k.get_int("k"), -shape[0], shape[1]);
  for (int64_t row = std::max<int64_t>(0, -diagonal); row < shape[0] && row + diagonal < shape[1]; ++row) {
    out[row * shape[1] + row + diagonal] = 1;
  }
}

}  // namespace

void add_generators(Registry& registry) {
  Op constant("Constant");
  for (const char* name : {"value", "value_int", "value_ints", "value_float", "value_floats", "value_string",
                           "value_strings", "sparse_value"}) {
    constant.optional(name);
  }
  registry.add(constant.inputs(0).infer(infer_constant).track(track_constant).reference([](KernelCall& k) {
    k.set_output(0, constant_weight(k)->tensor());
  }));
  registry.add(Op("ConstantOfShape")
                   .since(9)
                   .optional("value")
                   .infer(infer_constant_of_shape)
                   .track(track_constant_of_shape)
                   .reference(run_constant_of_shape));
  registry.add(Op("Range")
                   .since(11)
                   .inputs(3)
                   .attribute("stash_type", 1)
                   .infer(infer_range)
                   .track(track_range)
                   .reference(run_range));
  registry.add(Op("EyeLike")
                   .since(9)
                   .optional("dtype")
                   .attribute("k", 0)
                   .traits(kShapeOnly)
                   .infer(infer_eye_like)
                   .reference(run_eye_like));
}

}  // namespace tensorgraft
