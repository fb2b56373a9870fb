#include "custom/results.h"

#include "ops/inference.h"
#include "ops/kernel.h"

namespace tensorgraft {

Dim combine_sizes(char operation, const Dim& a, const Dim& b) {
  return operation == '+' ? a + b : operation == '-' ? a - b : operation == '*' ? a * b : floor_div(a, b);
}

void declare_result(Inference& in, size_t result, DType dtype, Dims shape) {
  if (!dtype_from_code(static_cast<int64_t>(dtype)) || dtype == DType::kUndefined ||
      dtype == DType::kString) {
    fail("result {} must be a tensor of numbers", result);
  }
  for (const Dim& size : shape) {
    if (size.is_constant() && size.value() < 0)
      fail("result {} cannot have the shape {}", result, to_string(shape));
  }
  in.set_output(result, dtype, std::move(shape));
}

Tensor allocate_result(KernelCall& k, size_t output, DType dtype, Shape shape) {
  const Type& inferred = k.output_type(output);
  bool fits = inferred.dtype == dtype && inferred.rank() == static_cast<int>(shape.size());
  for (size_t i = 0; fits && i < shape.size(); ++i) fits = !differ((*inferred.shape)[i], shape[i]);
  if (!fits) fail("output {} is {} but was inferred as {}", output, describe(dtype, shape), inferred.text());
  return k.allocate(output, dtype, std::move(shape));
}

}  // namespace tensorgraft
