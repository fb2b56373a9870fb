// Matrix products of 8-bit integers: MatMulInteger, QLinearMatMul, and ONNX Runtime's MatMulIntegerToFloat
// and DynamicQuantizeMatMul.

#include "ops/expansion.h"
#include "ops/kernel.h"
#include "ops/onnx/products/integer_operands.h"
#include "ops/onnx/products/matrix_product.h"
#include "ops/registry.h"

namespace tensorgraft {
namespace {

/// A scale or zero point is a scalar, or has an element for each row of A or for each column of B. As a
/// list it serves every matrix of the batch; otherwise it has size 1 along the axis that is summed.
void check_parameter(const Inference& in, size_t parameter, size_t matrix) {
  if (!in.has_input(parameter)) return;
  const Dims& shape = in.shape(parameter);
  Dims lines = in.shape(matrix);
  const bool is_vector = lines.size() == 1;
  lines.end()[matrix == 0 || is_vector ? -1 : -2] = 1;
  if (shape.size() == 1 && !is_vector) lines = {lines.end()[matrix == 0 ? -2 : -1]};
  bool fits = shape.size() <= lines.size();
  for (size_t i = 1; fits && i <= shape.size(); ++i) {
    fits = !differ(shape.end()[-i], 1) || !differ(shape.end()[-i], lines.end()[-i]);
  }
  if (!fits) {
    fail("input {} must be a scalar or have one element for each {} of {}, but is {}", parameter,
         matrix == 0 ? "row" : "column", in.describe(matrix), in.describe(parameter));
  }
}

void infer_product(Inference& in, size_t a_zero, size_t b_zero) {
  in.output().shape = matmul_shape(in.type(0), in.type(1));
  check_byte_operand(in, 0, a_zero);
  check_byte_operand(in, 1, b_zero);
  check_parameter(in, a_zero, 0);
  check_parameter(in, b_zero, 1);
}

void infer_matmul_integer(Inference& in) {
  in.output().dtype = DType::kInt32;
  infer_product(in, 2, 3);
}

/// A parameter of A in the form that broadcasts along A's rows.
Value* per_row(Expansion& e, size_t parameter) {
  Value* value = e.input(parameter);
  if (value == nullptr || e.rank(parameter) != 1) return value;
  return e("Reshape", {value, e.ints(e.shape(parameter)[0] == 1 ? Ints{} : Ints{-1, 1})});
}

Value* centred(Expansion& e, Value* x, Value* zero, DType dtype) {
  return zero != nullptr ? e("Sub", {e.cast(x, dtype), e.cast(zero, dtype)}) : e.cast(x, dtype);
}

void expand_matmul_integer(Expansion& e) {
  e.set_output(0, e("MatMul", {centred(e, e.input(0), per_row(e, 2), DType::kInt32),
                               centred(e, e.input(1), e.input(3), DType::kInt32)}));
}

void infer_qlinear_matmul(Inference& in) {
  in.output().dtype = in.type(7).dtype;
  in.output().shape = matmul_shape(in.type(0), in.type(3));
  for (const size_t parameter : {1, 2}) check_parameter(in, parameter, 0);
  for (const size_t parameter : {4, 5}) check_parameter(in, parameter, 3);
  for (const size_t parameter : {6, 7}) check_one_or_each(in, parameter, 1);
}

void expand_qlinear_matmul(Expansion& e) {
  constexpr DType kFloat = DType::kFloat32;
  Value* sums = is_integer(e.dtype(0)) && is_integer(e.dtype(3))
                    ? e("MatMulInteger", {e.input(0), e.input(3), e.input(2), e.input(5)})
                    : e("MatMul", {centred(e, e.input(0), per_row(e, 2), kFloat),
                                   centred(e, e.input(3), e.input(5), kFloat)});
  e.set_output(0, requantised(e, sums, per_row(e, 1), e.input(4)));
}

void infer_integer_to_float(Inference& in) {
  in.output().dtype = in.type(2).dtype;
  infer_product(in, 4, 5);
  check_one_or_each(in, 2, 1);
  check_parameter(in, 3, 1);
  for (const size_t input : {2, 3, 6}) {
    if (in.has_input(input) && (!is_float(in.dtype(input)) || in.dtype(input) != in.dtype(2))) {
      fail("the scales and the bias must be floats of one type, but input {} is {}", input,
           in.describe(input));
    }
  }
  const Dim columns = in.rank(1) > 1 ? in.shape(1).back() : 1;
  if (in.has_input(6) && differ(in.shape_of_rank(6, 1)[0], columns)) {
    fail("the bias must have {} elements but is {}", columns.text(), in.describe(6));
  }
}

void expand_integer_to_float(Expansion& e) {
  const auto wide = [&](Value* x) { return e.cast(x, DType::kFloat32); };
  Value* sums = e("MatMulInteger", {e.input(0), e.input(1), e.input(4), e.input(5)});
  Value* y = e("Mul", {wide(sums), e("Mul", {wide(e.input(2)), wide(e.input(3))})});
  if (e.has_input(6)) y = e("Add", {y, wide(e.input(6))});
  e.set_output(0, e.cast(e("Reshape", {y, e("Shape", {sums})}, {{"allowzero", 1}}), e.dtype(2)));
}

void expand_dynamic_quantize_matmul(Expansion& e) {
  const Values a = e.multiple("DynamicQuantizeLinear", {e.input(0)}, 3);
  const Values inputs = {a[0], e.input(1), a[1], e.input(2), a[2], e.input(3), e.input(4)};
  e.set_output(0, e.add({std::string(kMicrosoftDomain), "MatMulIntegerToFloat", 1}, inputs)->output());
}

}  // namespace

void add_integer_matmul(Registry& registry) {
  registry.add(
      Op("MatMulInteger").since(10).inputs(2, 4).infer(infer_matmul_integer).expand(expand_matmul_integer));
  registry.add(
      Op("QLinearMatMul").since(10).inputs(8).infer(infer_qlinear_matmul).expand(expand_qlinear_matmul));
  registry.add(Op("MatMulIntegerToFloat", kMicrosoftDomain)
                   .inputs("a b a_scale b_scale a_zero_point? b_zero_point? bias?")
                   .infer(infer_integer_to_float)
                   .expand(expand_integer_to_float));
  registry.add(Op("DynamicQuantizeMatMul", kMicrosoftDomain)
                   .inputs("a b b_scale b_zero_point? bias?")
                   .expand(expand_dynamic_quantize_matmul));
}

}  // namespace tensorgraft
