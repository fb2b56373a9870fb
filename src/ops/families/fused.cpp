// The operators that fusion makes: Dense, FusedConv and FusedAttention. Each is defined by its expansion.

#include <algorithm>
#include <array>

#include "ops/expansion.h"
#include "ops/inference.h"
#include "ops/registry.h"

namespace tensorgraft {
namespace {

constexpr std::array<std::string_view, 11> kActivations = {
    "",     "relu",      "clip", "leaky_relu",   "sigmoid",   "tanh",
    "gelu", "gelu_tanh", "silu", "hard_sigmoid", "hard_swish"};

bool shapes_differ(std::span<const Dim> a, std::span<const Dim> b) {
  return !std::equal(a.begin(), a.end(), b.begin(), b.end(),
                     [](const Dim& x, const Dim& y) { return !differ(x, y); });
}

void check_one_dtype(const Inference& in) {
  for (size_t i = 1; i < in.input_count(); ++i) {
    if (!in.has_input(i) || in.type(i).dtype == DType::kUndefined) continue;
    if (in.dtype(i) != in.dtype(0)) {
      fail("inputs must have one element type but are {} and {}", in.describe(0), in.describe(i));
    }
  }
}

/// Checks what Dense and FusedConv share, once the output is known.
void check_epilogue(Inference& in) {
  const std::string& activation = in.get_string("activation");
  if (std::find(kActivations.begin(), kActivations.end(), activation) == kActivations.end()) {
    fail(ErrorKind::kInvalidModel, "there is no activation '{}'", activation);
  }
  check_one_dtype(in);
  if (in.has_input(3) && in.output().shape && shapes_differ(in.shape(3), *in.output().shape)) {
    fail("the residual must be {} but is {}", in.output().text(), in.describe(3));
  }
}

Value* activate(Expansion& e, Value* x) {
  const std::string& activation = e.get_string("activation");
  const double alpha = e.get_float("alpha");
  const double beta = e.get_float("beta");
  if (activation.empty()) return x;
  if (activation == "relu") return e("Relu", {x});
  if (activation == "clip") return e("Clip", {x, e.scalar(alpha, x), e.scalar(beta, x)});
  if (activation == "leaky_relu") return e("LeakyRelu", {x}, {{"alpha", alpha}});
  if (activation == "sigmoid") return e("Sigmoid", {x});
  if (activation == "tanh") return e("Tanh", {x});
  if (activation == "gelu") return e("Gelu", {x});
  if (activation == "gelu_tanh") return e("Gelu", {x}, {{"approximate", std::string("tanh")}});
  if (activation == "silu") return e("Mul", {x, e("Sigmoid", {x})});
  if (activation == "hard_sigmoid") return e("HardSigmoid", {x}, {{"alpha", alpha}, {"beta", beta}});
  if (activation == "hard_swish") return e("HardSwish", {x});
  fail(ErrorKind::kInvalidModel, "there is no activation '{}'", activation);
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
  e.set_output(0, activate(e, add_if_given(e, add_if_given(e, product, 2), 3)));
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
  Attributes attributes = e.node().attributes;
  std::erase_if(attributes, [](const Attribute& attribute) {
    return attribute.name == "activation" || attribute.name == "alpha" || attribute.name == "beta";
  });
  Value* convolved = e("Conv", {e.input(0), e.input(1), e.input(2)}, std::move(attributes));
  e.set_output(0, activate(e, add_if_given(e, convolved, 3)));
}

Dims leading_axes(const Inference& in, size_t input) {
  const Dims& shape = in.shape(input);
  if (shape.size() < 2) fail("input {} must have rank 2 or more but is {}", input, in.describe(input));
  return {shape.begin(), shape.end() - 2};
}

void check_broadcasts_to(const Inference& in, size_t input, const Dims& target) {
  if (shapes_differ(broadcast_shapes(in.shape(input), target), target)) {
    fail("input {} is {}, which does not broadcast to {}", input, in.describe(input), to_string(target));
  }
}

void check_factored_bias(const Inference& in, Dims scores) {
  if (in.has_input(4) != in.has_input(5)) {
    fail(ErrorKind::kInvalidModel, "the row bias and the column bias must be given together");
  }
  if (!in.has_input(4)) return;
  const Dim keys = scores.back();
  for (const size_t input : {4, 5}) {
    leading_axes(in, input);
    scores.back() = in.shape(input).back();
    check_broadcasts_to(in, input, scores);
  }
  if (differ(in.shape(4).back() * in.shape(5).back(), keys)) {
    fail("the biases {} and {} do not cover {} keys", in.describe(4), in.describe(5), keys.text());
  }
}

void infer_fused_attention(Inference& in) {
  in.output().dtype = in.type(0).dtype;
  Dims scores = broadcast_shapes(leading_axes(in, 0), leading_axes(in, 1));
  Dims result = broadcast_shapes(scores, leading_axes(in, 2));
  const auto rows = [&](size_t input) { return in.shape(input).end()[-2]; };
  const auto columns = [&](size_t input) { return in.shape(input).back(); };
  if (differ(columns(0), rows(1))) {
    fail("queries {} and transposed keys {} differ in head size", in.describe(0), in.describe(1));
  }
  if (differ(columns(1), rows(2))) {
    fail("transposed keys {} and values {} differ in length", in.describe(1), in.describe(2));
  }
  scores.insert(scores.end(), {rows(0), columns(1)});
  result.insert(result.end(), {rows(0), columns(2)});
  in.output().shape = std::move(result);
  check_one_dtype(in);
  if (in.has_input(3)) check_broadcasts_to(in, 3, scores);
  check_factored_bias(in, std::move(scores));
}

Value* sum_of_factors(Expansion& e) {
  Value* grid =
      e("Add", {e("Unsqueeze", {e.input(4), e.ints({-1})}), e("Unsqueeze", {e.input(5), e.ints({-2})})});
  Value* keys = e("Shape", {e.input(1)}, {{"start", -1}});
  Value* shape = e("Concat", {e("Shape", {grid}, {{"end", -2}}), keys}, {{"axis", 0}});
  return e("Reshape", {grid, shape}, {{"allowzero", 1}});
}

void expand_fused_attention(Expansion& e) {
  Value* scores = add_if_given(e, apply_scale(e, e("MatMul", {e.input(0), e.input(1)})), 3);
  if (e.has_input(4)) scores = e("Add", {scores, sum_of_factors(e)});
  Value* weights = e("Softmax", {scores});
  if (e.get_bool("zero_masked_rows")) {
    weights = e("Where", {e("IsNaN", {weights}), e.scalar(0, weights), weights});
  }
  e.set_output(0, e("MatMul", {weights, e.input(2)}));
}

Op with_epilogue(const char* type) {
  return Op(type, kOwnDomain)
      .inputs(2, 4)
      .attribute("activation", "")
      .attribute("alpha", 0.0)
      .attribute("beta", 0.0);
}

}  // namespace

void add_fused(Registry& registry) {
  registry.add(with_epilogue("Dense")
                   .attribute("scale", 1.0)
                   .attribute("transpose_weight", 0)
                   .infer(infer_dense)
                   .expand(expand_dense));
  registry.add(with_epilogue("FusedConv")
                   .attribute("auto_pad", "NOTSET")
                   .attribute("group", 1)
                   .optional("dilations")
                   .optional("kernel_shape")
                   .optional("pads")
                   .optional("strides")
                   .infer(infer_fused_conv)
                   .expand(expand_fused_conv));
  registry.add(Op("FusedAttention", kOwnDomain)
                   .inputs(3, 6)
                   .attribute("scale", 1.0)
                   .attribute("zero_masked_rows", 0)
                   .infer(infer_fused_attention)
                   .expand(expand_fused_attention));
}

}  // namespace tensorgraft
