// The products with an epilogue that fusion makes: Dense and FusedConv. Each is defined by its expansion.

#include "ops/expansion.h"
#include "ops/fused/fused_activation.h"
#include "ops/inference.h"
#include "ops/input_checks.h"
#include "ops/onnx/images/convolution_operands.h"
#include "ops/registry.h"

namespace tensorgraft {
namespace {

/// Checks what Dense and FusedConv share, once the output is known.
void check_epilogue(Inference& in) {
  fused_activation(in);
  expect_dtype_of_first(in, {1, 2, 3});
  if (in.output().shape) expect_shape(in, 3, "the residual", *in.output().shape);
}

Value* add_if_given(Expansion& e, Value* x, size_t input) {
  return e.has_input(input) ? e("Add", {x, e.input(input)}) : x;
}

Value* apply_scale(Expansion& e, Value* x) {
  const float scale = e.get_float("scale");
  return scale == 1 ? x : e("Mul", {x, e.scalar(scale, x)});
}

void infer_dense(Inference& in) {
  in.output().dtype = in.type(0).dtype;
  const Dims& weight = in.shape_of_rank(1, 2);
  const bool transposed = in.get_bool("transpose_weight");
  Dims shape = in.shape(0);
  if (shape.empty()) fail("cannot multiply the scalar {} by {}", in.describe(0), in.describe(1));
  if (differ(shape.back(), weight[transposed])) {
    fail("cannot multiply {} by {}: inner sizes {} and {} differ", in.describe(0), in.describe(1),
         shape.back().text(), weight[transposed].text());
  }
  shape.back() = weight[!transposed];
  in.output().shape = std::move(shape);
  if (in.has_input(2) && differ(in.shape_of_rank(2, 1)[0], weight[!transposed])) {
    fail("the bias must have {} elements but is {}", weight[!transposed].text(), in.describe(2));
  }
  check_epilogue(in);
}

void expand_dense(Expansion& e) {
  Value* weight = e.get_bool("transpose_weight") ? e("Transpose", {e.input(1)}) : e.input(1);
  Value* product = apply_scale(e, e("MatMul", {e.input(0), weight}));
  product = add_if_given(e, product, 2);
  if (e.has_input(3)) product = e(e.get_bool("gated") ? "Mul" : "Add", {product, e.input(3)});
  e.set_output(0, emit_activation(e, fused_activation(e), product));
}

void infer_fused_conv(Inference& in) {
  static const Op* const conv = Registry::get().find({"", "Conv", kNewestOpset});
  in.output().dtype = in.type(0).dtype;
  const auto nothing_known = [](size_t) { return Tensor(); };
  Inference plain(Call(in.node(), *conv), in.operands(), nothing_known);
  run_inference(plain);
  in.output() = std::move(plain.output());
  check_epilogue(in);
}

void expand_fused_conv(Expansion& e) {
  Attributes attributes = without_activation(e.node().attributes);
  Value* convolved = e("Conv", {e.input(0), e.input(1), e.input(2)}, std::move(attributes));
  e.set_output(0, emit_activation(e, fused_activation(e), add_if_given(e, convolved, 3)));
}

Op with_epilogue(const char* type) {
  return with_activation(Op(type, kOwnDomain).inputs("x w bias? residual?").traits(kWidens));
}

}  // namespace

void add_fused(Registry& registry) {
  registry.add(with_epilogue("Dense")
                   .attribute("gated", 0)
                   .attribute("scale", 1.0)
                   .attribute("transpose_weight", 0)
                   .infer(infer_dense)
                   .expand(expand_dense));
  registry.add(with_conv_attributes(with_epilogue("FusedConv").since(1))
                   .infer(infer_fused_conv)
                   .expand(expand_fused_conv));
}

}  // namespace tensorgraft
