// ONNX Runtime's variants of convolutions and matrix products, each defined by standard operators.

#include <algorithm>
#include <array>
#include <numeric>

#include "ops/fused/attention_parts.h"
#include "ops/fused/quantised_product.h"
#include "ops/input_checks.h"
#include "ops/kernel.h"
#include "ops/microsoft/microsoft_parts.h"
#include "ops/registry.h"

namespace tensorgraft {
namespace {

void expand_fused_conv(Expansion& e) {
  e.set_output(0, emit_fused_conv(e, e.input(0), e.input(1), e.input(3)));
}

void expand_fused_gemm(Expansion& e) {
  Value* y = e("Gemm", {e.input(0), e.input(1), e.input(2)},
               attributes_among(e, {"alpha", "beta", "transA", "transB"}));
  if (!e.has("activation")) return e.set_output(0, y);
  choice_attribute(e, "activation",
                   {"Relu", "Tanh", "Sigmoid", "LeakyRelu", "HardSigmoid", "Elu", "Celu", "Selu", "Softplus",
                    "Softsign", "ThresholdedRelu", "ScaledTanh", "ParametricSoftplus"});
  Attributes parameters = attributes_among(e, {"activation_alpha", "activation_beta", "activation_gamma"});
  for (Attribute& each : parameters) each.name.erase(0, std::string_view("activation_").size());
  e.set_output(0, e(e.get_string("activation"), {y}, std::move(parameters)));
}

void expand_transpose_matmul(Expansion& e) {
  const OpId successor = {std::string(kMicrosoftDomain), "FusedMatMul", 1};
  e.set_output(0, e.add(successor, {e.input(0), e.input(1)}, 1, e.node().attributes)->output());
}

void expand_matmul_integer16(Expansion& e) {
  for (const size_t input : {0, 1}) {
    if (e.dtype(input) != DType::kInt16 && e.dtype(input) != DType::kUInt16)
      fail("expected int16 or uint16 but got {}", e.input(input)->type.text());
  }
  const bool is_unsigned = e.dtype(0) == DType::kUInt16 && e.dtype(1) == DType::kUInt16;
  const DType wide = is_unsigned ? DType::kUInt32 : DType::kInt32;
  e.set_output(0, e("MatMul", {e.cast(e.input(0), wide), e.cast(e.input(1), wide)}));
}

/// The padding of a transposed convolution crops its result.
void expand_dynamic_pads(Expansion& e) {
  Value* whole = e("ConvTranspose", {e.input(0), e.input(1), e.input(3)}, window_attributes(e));
  if (!e.has_input(2) || e.get_string("auto_pad") != "NOTSET") return e.set_output(0, whole);
  const int64_t count = std::ssize(shape_of(whole)) - 2;
  Ints axes(count);
  std::iota(axes.begin(), axes.end(), 2);
  Value* pads = checked_lengths(e, e.input(2), e.integer(0), e.integer(INT32_MAX), "pads");
  const Values sides = e.multiple("Split", {pads, e.ints({count, count})}, 2);
  Value* ends = e("Max", {e("Sub", {e("Shape", {whole}, {{"start", 2}}), sides[1]}), e.integer(0)});
  e.set_output(0, e("Slice", {whole, sides[0], ends, e.ints(axes)}));
}

/// |a - b|^2 = |a|^2 + |b|^2 - 2ab. Both sets are first moved to around the origin, as that formula would
/// lose the distances between points that lie far from it.
void expand_distances(Expansion& e) {
  const bool takes_root = choice_attribute(e, "metric", {"sqeuclidean", "euclidean"}) == 1;
  const Dim& width = shape_of_rank(e.input(0), 2, "A")[1];
  if (differ(width, shape_of_rank(e.input(1), 2, "B")[1]))
    fail("the rows of {} and {} differ in length", e.input(0)->type.text(), e.input(1)->type.text());
  Value* zero = e.scalar(0, e.input());
  Value* mean = e("ReduceMean", {e.input(1), e.ints({0})});
  Value* centre = e("Where", {e("Or", {e("IsNaN", {mean}), e("IsInf", {mean})}), zero, mean});
  Value* a = e("Sub", {e.input(0), centre});
  Value* b = transposed(e, e("Sub", {e.input(1), centre}));
  Value* products = e("MatMul", {a, e("Mul", {b, e.scalar(-2, b)})});
  Value* squares = e("Add", {e("Add", {products, e("ReduceSumSquare", {b, e.ints({0})})}),
                             e("ReduceSumSquare", {a, e.ints({1})})});
  squares = e("Max", {squares, zero});
  e.set_output(0, takes_root ? e("Sqrt", {squares}) : squares);
}

/// What the sixteen codes of bitsandbytes' FP4 and NF4 stand for, as fractions of a block's largest
/// magnitude.
constexpr std::array<std::array<float, 16>, 2> kFourBitLevels = {
    {{0, 1.0F / 192, 2.0F / 3, 1, 1.0F / 3, 0.5F, 1.0F / 6, 0.25F, -0.0F, -1.0F / 192, -2.0F / 3, -1,
      -1.0F / 3, -0.5F, -1.0F / 6, -0.25F},
     {-1, -0.69619280F, -0.52507305F, -0.39491749F, -0.28444138F, -0.18477343F, -0.091050036F, 0,
      0.079580300F, 0.16093020F, 0.24611230F, 0.33791524F, 0.44070983F, 0.56261700F, 0.72295684F, 1}}};

void infer_levels(Inference& in) {
  const int64_t rows = positive_attribute(in, "N");
  const int64_t columns = positive_attribute(in, "K");
  in.set_output(0, DType::kFloat32, {rows, columns});
  if (const int64_t kind = in.get_int("quant_type"); kind != 0 && kind != 1)
    fail(ErrorKind::kInvalidModel, "quant_type must be 0 or 1 but is {}", kind);
  const Dim blocks = ceil_div(rows * columns, positive_attribute(in, "block_size"));
  const Dim bytes = ceil_div(rows * columns, 2);
  if (in.dtype(0) != DType::kUInt8 || differ(product(in.shape(0)), bytes) ||
      differ(product(in.shape(1)), blocks)) {
    fail("a matrix of {} by {} needs {} bytes and {} scales but has {} and {}", rows, columns, bytes.text(),
         blocks.text(), in.describe(0), in.describe(1));
  }
}

/// The high half of a byte comes first, and blocks run on from one row into the next.
void look_up_levels(KernelCall& k) {
  const std::array<float, 16>& levels = kFourBitLevels[k.get_int("quant_type")];
  const int64_t block = k.get_int("block_size");
  const std::span<const uint8_t> codes = k.input_as<uint8_t>(0);
  const std::span<const float> scales = k.input_as<float>(1);
  const std::span<float> y = k.output_as<float>();
  k.threads().for_ranges(std::ssize(scales), block, [&](int64_t begin, int64_t end) {
    for (int64_t scale = begin; scale < end; ++scale) {
      for (int64_t i = scale * block; i < std::min<int64_t>((scale + 1) * block, std::ssize(y)); ++i)
        y[i] = levels[i % 2 == 0 ? codes[i / 2] / 16 : codes[i / 2] % 16] * scales[scale];
    }
  });
}

void expand_matmul_bnb4(Expansion& e) {
  const OpId decoder = {std::string(kEngineDomain), "DequantizeLevels", 1};
  Value* weights = e.add(decoder, {e.input(1), e.input(2)}, 1, e.node().attributes)->output();
  e.set_output(0, e("MatMul", {e.input(), e.get_bool("transB") ? transposed(e, weights) : weights}));
}

Op product_op(const char* type) {
  return Op(type, kMicrosoftDomain)
      .traits(kWidens)
      .attribute("alpha", 1.0)
      .attribute("transA", 0)
      .attribute("transB", 0);
}

}  // namespace

void add_microsoft_products(Registry& registry) {
  registry.add(fused_conv_op("FusedConv", kMicrosoftDomain).traits(kWidens).expand(expand_fused_conv));
  registry.add(product_op("FusedGemm")
                   .inputs("a b c?")
                   .attribute("beta", 1.0)
                   .optional("activation", Op::kString)
                   .optional("activation_alpha", Op::kFloat)
                   .optional("activation_beta", Op::kFloat)
                   .optional("activation_gamma", Op::kFloat)
                   .expand(expand_fused_gemm));
  registry.add(product_op("TransposeMatMul").inputs("a b").expand(expand_transpose_matmul));
  registry.add(Op("MatMulInteger16", kMicrosoftDomain).inputs("a b").expand(expand_matmul_integer16));
  registry.add(Op("ConvTransposeWithDynamicPads", kMicrosoftDomain)
                   .inputs("x w pads? b?")
                   .attribute("auto_pad", "NOTSET")
                   .attribute("group", 1)
                   .optional("dilations", Op::kInts)
                   .optional("kernel_shape", Op::kInts)
                   .optional("output_padding", Op::kInts)
                   .optional("strides", Op::kInts)
                   .expand(expand_dynamic_pads));
  registry.add(Op("CDist", kMicrosoftDomain)
                   .inputs("a b")
                   .outputs("c")
                   .attribute("metric", "sqeuclidean")
                   .traits(kWidens)
                   .expand(expand_distances));
  registry.add(Op("DequantizeLevels", kEngineDomain).inputs(2).infer(infer_levels).reference(look_up_levels));
  registry.add(Op("MatMulBnb4", kMicrosoftDomain)
                   .inputs("a b absmax")
                   .required("K", Op::kInt)
                   .required("N", Op::kInt)
                   .required("block_size", Op::kInt)
                   .required("quant_type", Op::kInt)
                   .attribute("training_mode", 0)
                   .attribute("transB", 1)
                   .traits(kWidens)
                   .expand(expand_matmul_bnb4));
}

}  // namespace tensorgraft
