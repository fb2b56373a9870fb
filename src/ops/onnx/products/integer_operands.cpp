#include "ops/onnx/products/integer_operands.h"

namespace tensorgraft {

void check_byte_operand(const Inference& in, size_t input, size_t zero_point) {
  if (in.dtype(input) != DType::kInt8 && in.dtype(input) != DType::kUInt8) {
    fail("input {} must be int8 or uint8 but is {}", input, in.describe(input));
  }
  if (in.has_input(zero_point) && in.dtype(zero_point) != in.dtype(input)) {
    fail("the zero point {} must have the element type of {}", in.describe(zero_point), in.describe(input));
  }
}

void check_one_or_each(const Inference& in, size_t input, const Dim& count) {
  if (!in.has_input(input)) return;
  const Dim size = product(in.shape(input));
  if (differ(size, 1) && differ(size, count)) {
    fail("input {} must have one element{} but is {}", input, count == 1 ? "" : " or " + count.text(),
         in.describe(input));
  }
}

Value* requantised(Expansion& e, Value* sums, Value* a_scale, Value* b_scale) {
  const auto wide = [&](Value* x) { return e.cast(x, DType::kFloat32); };
  const auto scalar = [&](size_t input) { return e("Reshape", {e.input(input), e.ints({})}); };
  Value* factor = e("Div", {e("Mul", {wide(a_scale), wide(b_scale)}), wide(scalar(6))});
  return e("QuantizeLinear", {e("Mul", {wide(sums), factor}), e.scalar(1, DType::kFloat32), scalar(7)});
}

}  // namespace tensorgraft
