#include "ops/tracking.h"

#include <numeric>

#include "core/arrays/loop_nest.h"
#include "ops/kernel.h"
#include "ops/size_assumptions.h"

namespace tensorgraft {
namespace {

/// The most elements of an input that are worth reading in order to follow a few of them.
constexpr int64_t kMostRead = 16 * kMostTracked;

Dims tracked_elements(const Inference& in, size_t input) {
  if (!is_tracked(in.dtype(input), 0) || product(in.shape(input)).value() > kMostRead) throw Undetermined();
  return in.dims(input);
}

}  // namespace

Dim unknown_element(DType dtype) {
  // An unknown size is taken to fit int32, which a uint32 need not.
  return is_signed_integer(dtype) || dtype == DType::kUInt32 ? Dim::unknown_integer() : Dim::unknown();
}

Dim stored_as(DType dtype, const Dim& value) {
  if (dtype == DType::kInt64) return value;
  if (value.is_constant())
    return to_vector<int64_t>(convert(Tensor::of<int64_t>({}, {value.value()}), dtype))[0];
  if (dtype == DType::kBool) return differ(value, 0) ? Dim(1) : Dim::unknown();
  const bool fits = dtype == DType::kInt32 ? assume_within(value, INT32_MIN, INT32_MAX)
                                           : dtype == DType::kUInt32 && value.is_non_negative() &&
                                                 assume_within(value, 0, UINT32_MAX);
  return fits ? value : unknown_element(dtype);
}

void track_same_elements(Inference& in) {
  if (in.type(0).is_tensor()) in.output().contents = in.contents(0);
}

void track_elementwise(Inference& in, FunctionRef<Dim(const Dims& elements)> rule) {
  const Ints shape = to_ints(*in.output().shape);
  std::vector<Dims> inputs;
  std::vector<Ints> strides;
  for (size_t i = 0; i < in.input_count(); ++i) {
    inputs.push_back(tracked_elements(in, i));
    strides.push_back(broadcast_strides(to_ints(in.shape(i)), shape));
  }
  const LoopNest nest(shape, strides);
  Dims contents;
  Dims elements(inputs.size());
  nest.for_each_run([&](const int64_t* offsets, int64_t length) {
    for (int64_t step = 0; step < length; ++step) {
      for (size_t i = 0; i < inputs.size(); ++i)
        elements[i] = inputs[i][offsets[i] + step * nest.inner_stride(i)];
      contents.push_back(stored_as(in.output().dtype, rule(elements)));
    }
  });
  in.output().contents = std::move(contents);
}

void track_moved_inputs(Inference& in, FunctionRef<bool(size_t input)> is_moved) {
  Dims elements;
  std::vector<Datum> operands(in.input_count());
  for (size_t i = 0; i < operands.size(); ++i) {
    if (!in.has_input(i)) continue;
    if (is_moved(i)) {
      const Dims known = tracked_elements(in, i);
      Tensor serials(DType::kInt64, to_ints(in.shape(i)));
      const std::span<int64_t> numbers = serials.data<int64_t>();
      std::iota(numbers.begin(), numbers.end(), static_cast<int64_t>(elements.size()));
      elements.insert(elements.end(), known.begin(), known.end());
      operands[i] = serials;
    } else if (const std::optional<Tensor> constant = in.constant(i)) {
      operands[i] = *constant;
    } else {
      return;
    }
  }
  std::vector<Type> types = in.outputs();
  for (Type& type : types) {
    if (!type.is_static() || product(*type.shape).value() > kMostTracked) return;
    type.dtype = DType::kInt64;
  }
  std::vector<Datum> outputs(types.size());
  try {
    Evaluator evaluator;
    KernelCall(in, operands, types, outputs, evaluator).run();
  } catch (const Error&) {
    return;  // A bad index is an error only if the node comes to run.
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!outputs[i].is_tensor()) continue;
    Dims& contents = in.output(i).contents.emplace();
    for (const int64_t serial : outputs[i].tensor().data<int64_t>()) contents.push_back(elements.at(serial));
  }
}

void track_movement(Inference& in) {
  track_moved_inputs(in, [](size_t input) { return input == 0; });
}

}  // namespace tensorgraft
