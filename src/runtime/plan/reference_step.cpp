#include "runtime/plan/reference_step.h"

#include "core/arrays/strided_copy.h"
#include "ops/inference.h"
#include "ops/kernel.h"

namespace tensorgraft {
namespace {

/// A kernel may hand back a tensor of its own, or an input, in place of the memory that it was offered.
void collect(const Tensor& result, const Array& reserved, std::byte* memory) {
  if (result.dtype() != reserved.dtype || result.shape() != reserved.shape) {
    fail("the result is {} but was inferred as {}", describe(result),
         describe(reserved.dtype, reserved.shape));
  }
  if (result.bytes() != memory) copy_elements(result.dtype(), result.bytes(), memory, result.size());
}

}  // namespace

std::vector<Datum> borrow_arrays(const std::vector<Array>& arrays, const Frame& frame) {
  std::vector<Datum> data(arrays.size());
  for (size_t i = 0; i < arrays.size(); ++i) {
    const Array& array = arrays[i];
    if (array.dtype != DType::kUndefined)
      data[i] = Tensor::borrow(array.dtype, array.shape, frame.at<std::byte>(array.place));
  }
  return data;
}

void bind_reference(Binder& binder, std::span<const Type> output_types) {
  const Call call = binder.call();
  std::vector<Array> inputs(call.input_count());
  std::vector<Array> outputs(call.output_count());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (call.has_input(i)) inputs[i] = binder.dense_input(i);
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (call.has_output(i)) outputs[i] = binder.dense_output(i);
  }
  binder.emit([call, inputs = std::move(inputs), outputs = std::move(outputs),
               types = std::vector<Type>(output_types.begin(), output_types.end())](const Frame& frame) {
    const std::vector<Datum> operands = borrow_arrays(inputs, frame);
    std::vector<Datum> results = borrow_arrays(outputs, frame);
    KernelCall(call, operands, types, results, frame.evaluator()).run();
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (call.has_output(i)) collect(results[i].tensor(), outputs[i], frame.at<std::byte>(outputs[i].place));
    }
  });
}

}  // namespace tensorgraft
