// The operators on 8-bit codes that fusion makes. Each is defined by its expansion.

#include "ops/expansion.h"
#include "ops/fused/fused_activation.h"
#include "ops/fused/quantised_product.h"
#include "ops/input_checks.h"
#include "ops/onnx/images/convolution_operands.h"
#include "ops/onnx/products/integer_operands.h"
#include "ops/registry.h"

namespace tensorgraft {
namespace {

using enum QuantisedProduct::Input;

void expect_dtype(const Inference& in, size_t input, DType dtype) {
  if (in.has_input(input) && in.dtype(input) != dtype) {
    fail("input {} must be {} but is {}", input, name_of(dtype), in.describe(input));
  }
}

/// Checks a scale and the zero point after it.
void check_coding(const Inference& in, size_t scale) {
  if (in.has_input(scale) != in.has_input(scale + 1))
    fail("inputs {} and {} must be given together", scale, scale + 1);
  if (!in.has_input(scale)) return;
  expect_dtype(in, scale, DType::kFloat32);
  check_byte_operand(in, scale + 1, scale + 1);
  for (const size_t input : {scale, scale + 1}) expect_shape(in, input, "a scale or zero point", {});
}

void check_table(const Inference& in, size_t input) {
  check_byte_operand(in, input, input);
  expect_shape(in, input, "the table", {256});
}

void infer_product(Inference& in, const Dim& columns, Dims shape) {
  fused_activation(in);
  check_byte_operand(in, kX, kXZero);
  check_byte_operand(in, kWeight, kWeightZero);
  check_one_or_each(in, kXZero, 1);
  for (const size_t input : {kWeightZero, kScale}) check_one_or_each(in, input, columns);
  if (!in.has_input(kScale)) fail("the scale, input {}, is missing", size_t{kScale});
  expect_dtype(in, kScale, DType::kFloat32);
  expect_shape(in, kBias, "the bias", {columns});
  if (in.has_input(kBias) && in.dtype(kBias) != DType::kInt32) expect_dtype(in, kBias, DType::kFloat32);
  for (const size_t scale : {kRoundingScale, kResidualScale, kResultScale}) check_coding(in, scale);
  const bool is_row = in.has_input(kResidual) && in.rank(kResidual) == 1 && in.op().type == "QuantisedDense";
  expect_shape(in, kResidual, "the residual", is_row ? Dims{columns} : shape);
  expect_dtype(in, kResidual, in.has_input(kResidualScale) ? in.dtype(kResidualScale + 1) : DType::kFloat32);
  for (const size_t input : {kRowScale, kFactor}) expect_dtype(in, input, DType::kFloat32);
  expect_shape(in, kFactor, "the factor", {columns});
  if (in.has_input(kRowScale)) {
    if (in.op().type != "QuantisedDense") fail("a convolution cannot have a scale for each row");
    Dims rows = shape;
    rows.back() = 1;
    expect_shape(in, kRowScale, "the rows' scales", rows);
  }
  if (in.has_input(kTable)) {
    if (!in.has_input(kResultScale)) fail("a table needs a result of codes");
    check_table(in, kTable);
  }
  in.output().shape = std::move(shape);
}

DType result_type(const Inference& in) {
  if (in.has_input(kTable)) return in.dtype(kTable);
  return in.has_input(kResultScale + 1) ? in.dtype(kResultScale + 1) : DType::kFloat32;
}

void infer_dense(Inference& in) {
  in.output().dtype = result_type(in);
  const Dims& weight = in.shape_of_rank(kWeight, 2);
  const bool transposed = in.get_bool("transpose_weight");
  Dims shape = shape_of_least_rank(in, kX, 1);
  if (differ(shape.back(), weight[transposed])) {
    fail("cannot multiply {} by {}: inner sizes {} and {} differ", in.describe(kX), in.describe(kWeight),
         shape.back().text(), weight[transposed].text());
  }
  shape.back() = weight[!transposed];
  infer_product(in, weight[!transposed], std::move(shape));
}

void infer_convolution(Inference& in) {
  in.output().dtype = result_type(in);
  const Dims& w = in.shape(kWeight);
  Dims shape = conv_output_shape(in, in.type(kX).shape ? in.shape(kX) : unknown_dims(w.size()), w);
  infer_product(in, w[0], std::move(shape));
}

Value* coded(Expansion& e, const char* type, Value* x, size_t scale) {
  return e.has_input(scale) ? e(type, {x, e.input(scale), e.input(scale + 1)}) : x;
}

/// Negative codes count from the table's end, so it is in the order of their bytes.
Value* looked_up(Expansion& e, Value* codes, size_t table) {
  return e.has_input(table) ? e("Gather", {e.input(table), e.cast(codes, DType::kInt32)}) : codes;
}

Value* reshaped(Expansion& e, size_t input, const Ints& shape) {
  return e.has_input(input) ? e("Reshape", {e.input(input), e.ints(shape)}) : nullptr;
}

/// `list_shape` makes a list broadcast along the columns or channels of the sums.
void finish(Expansion& e, Value* sums, const Ints& list_shape) {
  Value* bias = reshaped(e, kBias, list_shape);
  const bool is_bias_early = bias != nullptr && e.dtype(kBias) == DType::kInt32;
  if (is_bias_early) sums = e("Add", {sums, bias});
  Value* y = e("Mul", {e.cast(sums, DType::kFloat32), reshaped(e, kScale, list_shape)});
  if (e.has_input(kRowScale)) y = e("Mul", {y, e.input(kRowScale)});
  if (bias != nullptr && !is_bias_early) y = e("Add", {y, bias});
  y = coded(e, "DequantizeLinear", coded(e, "QuantizeLinear", y, kRoundingScale), kRoundingScale);
  if (e.has_input(kResidual))
    y = e("Add", {y, coded(e, "DequantizeLinear", e.input(kResidual), kResidualScale)});
  y = emit_activation(e, fused_activation(e), y);
  if (e.has_input(kFactor)) y = e("Mul", {y, reshaped(e, kFactor, list_shape)});
  e.set_output(0, looked_up(e, coded(e, "QuantizeLinear", y, kResultScale), kTable));
}

void expand_dense(Expansion& e) {
  Value* weight = e.get_bool("transpose_weight") ? e("Transpose", {e.input(kWeight)}) : e.input(kWeight);
  finish(e,
         e("MatMulInteger", {e.input(kX), weight, reshaped(e, kXZero, {}), reshaped(e, kWeightZero, {-1})}),
         {-1});
}

void expand_convolution(Expansion& e) {
  Attributes attributes = without_activation(e.node().attributes);
  Ints list_shape(e.rank(kWeight) - 1, 1);
  list_shape[0] = -1;
  finish(e,
         e("ConvInteger", {e.input(kX), e.input(kWeight), e.input(kXZero), e.input(kWeightZero)},
           std::move(attributes)),
         list_shape);
}

/// The inputs are a, its scale and zero point, the same three for b, and the result's scale and zero point.
void infer_add(Inference& in) {
  in.output().dtype = in.dtype(7);
  fused_activation(in);
  for (const size_t scale : {1, 4, 6}) check_coding(in, scale);
  for (const size_t input : {0, 3}) check_byte_operand(in, input, input + 2);
  expect_shape(in, 3, "the second operand", in.shape(0));
  in.output().shape = in.shape(0);
}

void expand_add(Expansion& e) {
  Value* sum =
      e("Add", {coded(e, "DequantizeLinear", e.input(0), 1), coded(e, "DequantizeLinear", e.input(3), 4)});
  e.set_output(0, coded(e, "QuantizeLinear", emit_activation(e, fused_activation(e), sum), 6));
}

void infer_lookup(Inference& in) {
  in.output().dtype = in.dtype(1);
  in.output().shape = in.type(0).shape;
  check_byte_operand(in, 0, 0);
  check_table(in, 1);
}

void expand_lookup(Expansion& e) { e.set_output(0, looked_up(e, e.input(0), 1)); }

/// Each tensor of codes is followed by its table, which may be left out.
void expand_concat(Expansion& e) {
  Values parts;
  for (size_t i = 0; i < e.input_count(); i += 2) {
    if (!e.has_input(i) || (e.dtype(i) != DType::kUInt8 && e.dtype(i) != DType::kInt8))
      fail("input {} must be int8 or uint8", i);
    if (e.has_input(i + 1) &&
        (e.shape(i + 1) != Dims{256} || !(e.dtype(i + 1) == DType::kUInt8 || e.dtype(i + 1) == DType::kInt8)))
      fail("input {} must be a table of 256 bytes", i + 1);
    parts.push_back(looked_up(e, e.input(i), i + 1));
  }
  e.set_output(0, e("Concat", parts, {{"axis", e.get_int("axis")}}));
}

/// The inputs are floats and a zero point. The outputs are codes, and a scale for each row.
void infer_rows(Inference& in) {
  in.output(0).dtype = in.dtype(1);
  in.output(1).dtype = DType::kFloat32;
  expect_dtype(in, 0, DType::kFloat32);
  check_byte_operand(in, 1, 1);
  expect_shape(in, 1, "the zero point", {});
  Dims shape = shape_of_least_rank(in, 0, 1);
  in.output(0).shape = shape;
  shape.back() = 1;
  in.output(1).shape = std::move(shape);
}

void expand_rows(Expansion& e) {
  const auto number = [&](float x) { return e.scalar(x, DType::kFloat32); };
  Value* largest = e("ReduceMax", {e("Abs", {e.input()}), e.ints({-1})});
  Value* scales =
      e("Max", {e("Mul", {largest, number(e.get_float("factor"))}), number(e.get_float("least"))});
  e.set_output(0, e("QuantizeLinear", {e("Div", {e.input(), scales}), number(1), e.input(1)}));
  e.set_output(1, scales);
}

Op activated_op(const char* type) { return with_activation(Op(type, kEngineDomain)); }

}  // namespace

void add_quantised_fused(Registry& registry) {
  registry.add(activated_op("QuantisedDense")
                   .inputs(2, kInputs)
                   .attribute("transpose_weight", 0)
                   .infer(infer_dense)
                   .expand(expand_dense));
  registry.add(with_conv_attributes(activated_op("QuantisedConv").inputs(2, kInputs))
                   .infer(infer_convolution)
                   .expand(expand_convolution));
  registry.add(activated_op("QuantisedAdd").inputs(8).infer(infer_add).expand(expand_add));
  registry.add(Op("QuantisedLookup", kEngineDomain).inputs(2).infer(infer_lookup).expand(expand_lookup));
  registry.add(Op("QuantisedConcat", kEngineDomain)
                   .inputs(1, Op::kAny)
                   .required("axis", Op::kInt)
                   .expand(expand_concat));
  registry.add(Op("QuantisedRows", kEngineDomain)
                   .inputs(2)
                   .outputs(2)
                   .required("factor", Op::kFloat)
                   .required("least", Op::kFloat)
                   .infer(infer_rows)
                   .expand(expand_rows));
}

}  // namespace tensorgraft
