// Conversions between floats and linearly quantised numbers: QuantizeLinear, DequantizeLinear and
// DynamicQuantizeLinear.

#include <algorithm>
#include <cmath>

#include "core/threads/watch.h"
#include "ops/inference.h"
#include "ops/kernel.h"
#include "ops/onnx/quantised/dynamic_range.h"
#include "ops/registry.h"

namespace tensorgraft {
namespace {

void check_blocked_scale(const Inference& in, int axis, int64_t block) {
  Dims expected = in.shape(0);
  // A block longer than any axis must not overflow the quotient.
  expected[axis] = ceil_div(expected[axis], std::min<int64_t>(block, INT64_MAX / 2));
  if (in.rank(1) != in.rank(0) || !std::equal(expected.begin(), expected.end(), in.shape(1).begin(),
                                              [](const Dim& a, const Dim& b) { return !differ(a, b); })) {
    fail("{} in blocks of {} along axis {} needs a scale of shape {} but has {}", in.describe(0), block, axis,
         to_string(expected), in.describe(1));
  }
}

void check_scale_and_zero_point(const Inference& in) {
  const int64_t block = in.get_int("block_size");
  if (block < 0) fail("block_size must not be negative but is {}", block);
  const Dim count = product(in.shape(1));
  if (in.has_input(2) && differ(product(in.shape(2)), count)) {
    fail("the zero point {} must have the shape of the scale {}", in.describe(2), in.describe(1));
  }
  if (count.value() == 1) return;
  const int axis = normalize_axis(in.get_int("axis"), in.rank(0));
  if (block > 0) return check_blocked_scale(in, axis, block);
  if (in.rank(1) != 1 || differ(count, in.shape(0)[axis])) {
    fail("the scale of {} must be a scalar or have one element for each position on axis {}, but is {}",
         in.describe(0), axis, in.describe(1));
  }
}

DType output_dtype_or(const Inference& in, DType fallback) {
  return in.get_int("output_dtype") != 0 ? in.get_dtype("output_dtype") : fallback;
}

bool is_quantised_type(DType dtype) {
  return is_integer(dtype) ? bits_of(dtype) <= 32 : is_float(dtype) && bits_of(dtype) <= 8;
}

void infer_quantize(Inference& in) {
  const DType dtype = output_dtype_or(in, in.has_input(2) ? in.dtype(2) : DType::kUInt8);
  in.output().dtype = dtype;
  in.output().shape = in.type(0).shape;
  if (!is_quantised_type(dtype) || bits_of(dtype) > 16) fail("cannot quantise to {}", name_of(dtype));
  if (in.has_input(2) && in.dtype(2) != dtype) {
    fail("output_dtype is {} but the zero point is {}", name_of(dtype), in.describe(2));
  }
  for (const size_t input : {0, 1}) {
    if (!is_float(in.dtype(input)) && in.dtype(input) != DType::kInt32) {
      fail("input {} must hold floats or int32 but is {}", input, in.describe(input));
    }
  }
  check_scale_and_zero_point(in);
}

void infer_dequantize(Inference& in) {
  in.output().shape = in.type(0).shape;
  const DType dtype = output_dtype_or(in, in.dtype(1));
  in.output().dtype = dtype;
  if (!is_float(dtype) || bits_of(dtype) < 16) fail("cannot dequantise to {}", name_of(dtype));
  if (!is_quantised_type(in.dtype(0))) fail("cannot dequantise {}", in.describe(0));
  if (in.has_input(2) && in.dtype(2) != in.dtype(0)) {
    fail("the zero point {} must have the element type of {}", in.describe(2), in.describe(0));
  }
  check_scale_and_zero_point(in);
}

/// Consecutive elements whose scales are all the same (`step` 0) or are consecutive too (`step` 1).
struct Run {
  int64_t start;
  int64_t length;
  int64_t scale;
  int64_t step;
};

void for_each_run(const KernelCall& k, FunctionRef<void(Run)> visit) {
  constexpr int64_t kCost = 4;
  const int64_t size = k.input().size();
  if (size == 0) return;
  if (k.input(1).size() == 1) {
    return k.threads().for_ranges(size, kCost, [&](int64_t begin, int64_t end) {
      visit({begin, end - begin, 0, 0});
    });
  }
  const IntSpan shape = k.input().shape();
  const int axis = normalize_axis(k.get_int("axis"), k.input().rank());
  const int64_t length = shape[axis];
  const int64_t inner = element_count(shape.subspan(axis + 1));
  const int64_t block = std::min(k.get_int("block_size"), length);
  const int64_t blocks = block > 0 ? divide_up(length, block) : 0;
  const int64_t line = inner > 1 ? inner : length;
  k.threads().for_ranges(size / line, kCost * line, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      if (block == 0) {
        visit(inner > 1 ? Run{i * line, line, i % length, 0} : Run{i * line, line, 0, 1});
      } else if (inner > 1) {
        visit({i * line, line, (i / length * blocks + i % length / block) * inner, 1});
      } else {
        for (int64_t b = 0; b < blocks; ++b) {
          visit({i * line + b * block, std::min(block, length - b * block), i * blocks + b, 0});
        }
      }
    }
  });
}

Tensor zero_points(const KernelCall& k, DType dtype) {
  return k.has_input(2) ? convert(k.input(2), dtype) : Tensor::zeros(dtype, k.input(1).shape());
}

/// The code nearest to `quotient`, with ties going to even before the zero point is added. NaN gives the
/// lowest code.
template <class T>
T nearest_code(T quotient, T zero, T lowest, T highest) {
  return std::rint(std::min(highest - zero, std::max(lowest - zero, quotient))) + zero;
}

DType division_type(const KernelCall& k) {
  if (k.get_int("precision") != 0) return k.get_dtype("precision");
  const DType scale = k.input(1).dtype();
  if (scale == DType::kInt32) return DType::kFloat64;
  // Only from version 23 does the specification ask for the division to be rounded to a narrow type.
  return k.version() >= 23 && scale != DType::kFloat8E8M0 ? scale : DType::kFloat32;
}

template <class T>
Tensor quotients(const KernelCall& k, DType precision) {
  const auto rounded = [&](const Tensor& tensor) {
    return convert(convert(tensor, precision), dtype_of<T>());
  };
  const Tensor dividends = rounded(k.input());
  const Tensor divisors = rounded(k.input(1));
  Tensor result(dtype_of<T>(), dividends.shape());
  for_each_run(k, [&](Run run) {
    const T* x = dividends.data<T>().data() + run.start;
    const T* scale = divisors.data<T>().data() + run.scale;
    T* y = result.data<T>().data() + run.start;
    for (int64_t i = 0; i < run.length; ++i) y[i] = x[i] / scale[i * run.step];
  });
  return rounded(result);
}

void quantize(KernelCall& k) {
  Tensor output = k.allocate();
  const bool to_integer = is_integer(output.dtype());
  const int64_t codes = int64_t{1} << bits_of(output.dtype());
  const int64_t lowest = is_signed_integer(output.dtype()) ? -codes / 2 : 0;
  const DType precision = division_type(k);
  with_float_type(precision, [&]<class T>(T) {
    Tensor values = quotients<T>(k, precision);
    const Tensor zeros = zero_points(k, dtype_of<T>());
    for_each_run(k, [&](Run run) {
      const T* zero = zeros.data<T>().data() + run.scale;
      T* y = values.data<T>().data() + run.start;
      if (to_integer) {
        for (int64_t i = 0; i < run.length; ++i) {
          y[i] = nearest_code<T>(y[i], zero[i * run.step], lowest, lowest + codes - 1);
        }
      } else if (k.has_input(2)) {
        for (int64_t i = 0; i < run.length; ++i) y[i] += zero[i * run.step];
      }
    });
    convert_into(values, output, {.saturate = k.get_bool("saturate")});
  });
}

void dequantize(KernelCall& k) {
  const std::span<float> values = k.output_as<float>();
  Tensor widened = Tensor::borrow(DType::kFloat32, k.input().shape(), values.data());
  convert_into(k.input(), widened);
  const std::span<const float> scales = k.input_as<float>(1);
  const Tensor zeros = zero_points(k, DType::kFloat32);
  for_each_run(k, [&](Run run) {
    const float* scale = &scales[run.scale];
    const float* zero = zeros.data<float>().data() + run.scale;
    float* y = &values[run.start];
    for (int64_t i = 0; i < run.length; ++i) y[i] = (y[i] - zero[i * run.step]) * scale[i * run.step];
  });
}

void infer_dynamic_quantize(Inference& in) {
  in.output().dtype = DType::kUInt8;
  in.output().shape = in.type(0).shape;
  in.set_output(1, DType::kFloat32, {});
  in.set_output(2, DType::kUInt8, {});
  if (in.dtype(0) != DType::kFloat32) fail("the input must be float32 but is {}", in.describe(0));
}

void dynamic_quantize(KernelCall& k) {
  const std::span<const float> x = k.input().data<float>();
  float lowest = 0;
  float highest = 0;
  paced_loop(std::ssize(x), [&](int64_t i) {
    lowest = std::min(lowest, x[i]);
    highest = std::max(highest, x[i]);
  });
  const DynamicRange range(lowest, highest);
  const std::span<uint8_t> y = k.output_as<uint8_t>();
  paced_loop(std::ssize(x), [&](int64_t i) {
    y[i] = static_cast<uint8_t>(nearest_code<float>(x[i] / range.scale, range.zero_point, 0, 255));
  });
  k.output_as<float>(1)[0] = range.scale;
  k.output_as<uint8_t>(2)[0] = range.zero_point;
}

Op scaled_op(const char* type) {
  return Op(type)
      .since(10)
      .inputs(2, 3)
      .attribute("axis", 1)
      .attribute("block_size", 0)
      .attribute("output_dtype", 0);
}

}  // namespace

void add_quantise(Registry& registry) {
  registry.add(scaled_op("QuantizeLinear")
                   .attribute("saturate", 1)
                   .attribute("precision", 0)
                   .infer(infer_quantize)
                   .reference(quantize));
  registry.add(scaled_op("DequantizeLinear").infer(infer_dequantize).reference(dequantize));
  registry.add(Op("DynamicQuantizeLinear")
                   .since(11)
                   .outputs(3)
                   .infer(infer_dynamic_quantize)
                   .reference(dynamic_quantize));
}

}  // namespace tensorgraft
