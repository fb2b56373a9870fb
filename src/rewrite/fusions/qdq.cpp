// A QDQ model wraps float operators in DequantizeLinear and QuantizeLinear. These rules let products
// work on the codes themselves.

#include <algorithm>

#include "ops/call.h"
#include "rewrite/fusions/fusions.h"
#include "rewrite/fusions/quantised_nodes.h"
#include "rewrite/operands.h"

namespace tensorgraft {
namespace {

using namespace pattern;

constexpr const char* kPass = "qdq";

/// Whether a DequantizeLinear turns constant bytes into float32 with one scale, or one for each position on
/// `axis`.
bool is_coded_weight(const Node& node, int axis) {
  const auto is_constant = [](const Value* input) { return input == nullptr || input->constant(); };
  if (!std::all_of(node.inputs().begin(), node.inputs().end(), is_constant)) return false;
  const Type& codes = node.input(0)->type;
  if (codes.dtype != DType::kInt8 && codes.dtype != DType::kUInt8) return false;
  if (node.input(1)->type.dtype != DType::kFloat32 || node.output()->type.dtype != DType::kFloat32)
    return false;
  const Call call(node);
  return node.input(1)->constant()->size() == 1 ||
         (call.get_int("block_size") == 0 && normalize_axis(call.get_int("axis"), codes.rank()) == axis);
}

/// The product of two dequantised values, with a scale for each of the weight's outputs, on `axis`.
std::optional<ProductDraft> draft_product(Match& m, Emitter& e, const Node& product, const Node& x,
                                          const Node& weight, int axis) {
  const std::optional<Coding> coding = Coding::of(x);
  if (!coding || !is_coded_weight(weight, axis)) {
    m.refuse(coding ? "the weight is not bytes with one scale, or one for each output"
                    : "the input is not bytes with one constant scale");
    return std::nullopt;
  }
  // Integer sums wrap, which those of the float operator do not.
  constexpr int64_t kDeepest = INT32_MAX / (255 * 255);
  if (const Weight& codes = *weight.input(0)->constant();
      codes.shape().size() < 2 || codes.size() > kDeepest * codes.shape()[axis]) {
    m.refuse("the sums might not fit in int32");
    return std::nullopt;
  }
  const bool is_conv = product.is("Conv");
  return ProductDraft(is_conv ? "QuantisedConv" : "QuantisedDense", product,
                      {x.input(0), weight.input(0), coding->emit_zero(e), unless_zeros(weight.input(2)),
                       e("Mul", {coding->emit_scale(e), weight.input(1)})},
                      is_conv ? product.attributes : Attributes{{"transpose_weight", axis == 0}});
}

Rule convolution() {
  const Pattern x = op("DequantizeLinear").shared();
  const Pattern weight = op("DequantizeLinear", {constant()}).shared();
  return {kPass, op("Conv", {x, weight}), [=](Match& m, Emitter& e) -> Replacement {
            std::optional<ProductDraft> draft = draft_product(m, e, m.root(), m.node(x), m.node(weight), 0);
            if (!draft) return nullptr;
            draft->inputs[ProductDraft::kBias] = m.root().input(2);
            return draft->emit(e);
          }};
}

Rule matrix_product() {
  const Pattern x = op("DequantizeLinear").shared();
  const Pattern weight = op("DequantizeLinear", {constant()}).shared();
  const Pattern transpose = op("Transpose", {weight}).shared();
  const Pattern matrix = weight | transpose;
  return {
      kPass, op("MatMul", {x, matrix}) | op("Gemm", {x, matrix}), [=](Match& m, Emitter& e) -> Replacement {
        bool transposed = m[transpose] != nullptr;
        if (m[weight]->type.rank() != 2 || (transposed && permutation_of(m.node(transpose)) != Ints{1, 0}))
          return nullptr;
        Value* addend = m.root().input(2);
        if (const Call gemm(m.root()); m.root().is("Gemm")) {
          if (m[x]->type.rank() != 2 || gemm.get_bool("transA") || gemm.get_float("alpha") != 1 ||
              gemm.get_float("beta") != 1) {
            return m.refuse("the Gemm transposes its input or scales a term");
          }
          transposed = transposed != gemm.get_bool("transB");
        }
        const std::optional<ProductDraft> draft =
            draft_product(m, e, m.root(), m.node(x), m.node(weight), transposed ? 0 : 1);
        if (!draft) return nullptr;
        return addend != nullptr ? e("Add", {draft->emit(e), addend}) : draft->emit(e);
      }};
}

/// Whether the windows of a ConvTranspose cover its result once, with no gap and no overlap.
bool has_adjacent_windows(const Call& call, const Ints& kernel) {
  const auto is_all = [&](const char* name, int64_t value) {
    return !call.has(name) ||
           std::ranges::count(call.get_ints(name), value) == std::ssize(call.get_ints(name));
  };
  return call.get_int("group") == 1 && call.has("strides") && call.get_ints("strides") == kernel &&
         !call.has("output_shape") && is_all("pads", 0) && is_all("output_padding", 0) &&
         is_all("dilations", 1);
}

/// The usual way to enlarge an image is a matrix product, which makes a patch of the result from each pixel.
Rule enlarging_convolution() {
  const Pattern x = op("DequantizeLinear").shared();
  const Pattern weight = op("DequantizeLinear", {constant()}).shared();
  const Pattern conv = op("ConvTranspose", {x, weight});
  return {
      kPass, op("QuantizeLinear", {conv}), [=](Match& m, Emitter& e) -> Replacement {
        using enum QuantisedProduct::Input;
        const std::optional<Coding> coding = Coding::of(m.root());
        const Ints shape = m.node(weight).input(0)->constant()->shape();
        if (!coding || can_be_unsigned(m.root()) || shape.size() != 4 || element_count(shape) == 0)
          return nullptr;
        if (!has_adjacent_windows(Call(m.node(conv)), {shape[2], shape[3]}))
          return m.refuse("the windows of the ConvTranspose overlap, or are padded or grouped");
        std::optional<ProductDraft> draft = draft_product(m, e, m.node(conv), m.node(x), m.node(weight), 1);
        if (!draft) return nullptr;
        const auto transposed = [&](Value* value, Ints order) {
          return e("Transpose", {value}, {{"perm", std::move(order)}});
        };
        Values& inputs = draft->inputs;
        inputs[kX] = transposed(inputs[kX], {0, 2, 3, 1});
        inputs[kWeight] = e("Reshape", {transposed(inputs[kWeight], {0, 2, 3, 1}), e.ints({0, -1})});
        inputs[kBias] = m.node(conv).input(2);
        for (const size_t list : {kWeightZero, kScale, kBias}) {
          if (inputs[list] == nullptr) continue;
          inputs[list] = e("Reshape", {e("Expand", {inputs[list], e.ints({shape[2] * shape[3], shape[1]})}),
                                       e.ints({-1})});
        }
        draft->set_coding(e, kResultScale, *coding);
        Value* patches = e("Reshape", {draft->emit(e), e.ints({0, 0, 0, shape[2], shape[3] * shape[1]})});
        Value* sizes = e("Mul", {e("Shape", {inputs[kX]}), e.ints({1, shape[2], shape[3], 0})});
        Value* pixels = e(
            "Reshape", {transposed(patches, {0, 1, 3, 2, 4}), e("Add", {sizes, e.ints({0, 0, 0, shape[1]})})},
            {{"allowzero", 1}});
        return transposed(pixels, {0, 3, 1, 2});
      }};
}

/// The kernels multiply uint8 by int8, so codes that nothing else sees may as well be unsigned.
Rule unsigned_codes() {
  const Pattern x = any();
  const Pattern codes = op("QuantizeLinear", {x}).shared();
  return {kPass, op("DequantizeLinear", {codes}), [=](Match& m, Emitter& e) -> Replacement {
            const std::optional<Coding> coding = Coding::of(m.root());
            if (!coding || coding != Coding::of(m.node(codes)) || !can_be_unsigned(m.node(codes)))
              return nullptr;
            Value* scale = coding->emit_scale(e);
            Value* zero = e.scalar(coding->zero + 128, DType::kUInt8);
            return e("DequantizeLinear", {e("QuantizeLinear", {m[x], scale, zero}), scale, zero});
          }};
}

/// ONNX Runtime's own DequantizeLinear counts too, as the walk may have yet to expand it.
bool is_any_decoder(const Node* node) { return node != nullptr && node->op.type == "DequantizeLinear"; }

bool meets_codes(const Use& use) {
  const Node& user = *use.node;
  if (user.input(0) == nullptr || !is_any_decoder(user.input(0)->producer())) return false;
  if (user.is("Transpose") && user.output() != nullptr)
    return std::any_of(user.output()->uses().begin(), user.output()->uses().end(), meets_codes);
  return use.index == 1 &&
         (user.is("Conv") || user.is("ConvTranspose") || user.is("MatMul") || user.is("Gemm"));
}

}  // namespace

void add_qdq_rules(Rules& rules) {
  // The walk reaches a weight before its product, and must not fold it on the way.
  for (Rule& rule : rules) {
    if (rule.pass != "fold_constants") continue;
    rule.replace = [fold = std::move(rule.replace)](Match& m, Emitter& e) -> Replacement {
      const bool waits = is_any_decoder(&m.root()) && m.result() != nullptr &&
                         std::any_of(m.result()->uses().begin(), m.result()->uses().end(), meets_codes);
      return waits ? nullptr : fold(m, e);
    };
  }
  rules.insert(rules.end(), {convolution(), matrix_product(), enlarging_convolution(), unsigned_codes()});
}

}  // namespace tensorgraft
