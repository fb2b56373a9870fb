// A float32 product or convolution with a constant weight becomes a Dense or a FusedConv. That then takes in
// the nodes that follow it, one at a time, for as long as they fit activation(scale * product + bias +
// residual). A Dense may be multiplied by its residual instead.

#include <array>
#include <cmath>

#include "ops/fused/fused_activation.h"
#include "rewrite/fusions/fusions.h"
#include "rewrite/operands.h"

namespace tensorgraft {
namespace {

using namespace pattern;

constexpr size_t kBias = 2;
constexpr size_t kResidual = 3;
constexpr const char* kLargeBias = "the bias is so large that it may cancel a mean";

Value* emit_fused(Emitter& e, const std::string& type, const Values& inputs, Attributes attributes) {
  return e.add({std::string(kOwnDomain), type, 1}, inputs, 1, std::move(attributes))->output();
}

bool is_float32(const Value* value) { return value->type.dtype == DType::kFloat32; }

Rule dense() {
  const Pattern x = any();
  const Pattern weight = constant();
  const Pattern transpose = op("Transpose", {weight}).shared();
  const Pattern matrix = weight | transpose;
  return {"dense", op("MatMul", {x, matrix}) | op("Gemm", {x, matrix}),
          [=](Match& m, Emitter& e) -> Replacement {
            if (!is_float32(m[x]) || !is_float32(m[weight]) || m[weight]->type.rank() != 2) return nullptr;
            const bool transposed = m[transpose] != nullptr;
            if (transposed && permutation_of(m.node(transpose)) != Ints{1, 0}) return nullptr;
            if (m.root().is("MatMul")) {
              return emit_fused(e, "Dense", {m[x], m[weight]}, {{"transpose_weight", transposed}});
            }
            if (m[x]->type.rank() != 2) return m.refuse("the rank of the input is unknown");
            const Call gemm(m.root());
            Value* rows = gemm.get_bool("transA") ? e("Transpose", {m[x]}) : m[x];
            Value* product = emit_fused(e, "Dense", {rows, m[weight]},
                                        {{"transpose_weight", transposed != gemm.get_bool("transB")},
                                         {"scale", double{gemm.get_float("alpha")}}});
            Value* addend = m.root().input(2);
            if (addend == nullptr || gemm.get_float("beta") == 0) return product;
            return e("Add", {product, e("Mul", {addend, e.scalar(gemm.get_float("beta"), product)})});
          }};
}

Replacement fused_conv(Match& m, Emitter& e) {
  const Node& conv = m.root();
  if (!is_float32(conv.input(0)) || (conv.input(kBias) && !conv.input(kBias)->constant())) return nullptr;
  return emit_fused(e, "FusedConv", conv.inputs(), conv.attributes);
}

/// A copy of a fused node, to be changed and emitted. It keeps that node's name, which errors and profiles
/// show.
struct Epilogue {
  explicit Epilogue(const Node& node) : node(node), inputs(node.inputs()), attributes(node.attributes) {
    inputs.resize(kResidual + 1);
  }

  Value* emit(Emitter& e) const {
    Value* result = emit_fused(e, node.op.type, inputs, attributes);
    result->producer()->name = node.name;
    return result;
  }

  void set(const Attribute& attribute) {
    std::erase_if(attributes, [&](const Attribute& old) { return old.name == attribute.name; });
    attributes.push_back(attribute);
  }

  bool is_activated() const { return !Call(node).get_string("activation").empty(); }
  bool is_gated() const { return node.is("Dense", kOwnDomain) && Call(node).get_bool("gated"); }

  const Node& node;
  Values inputs;
  Attributes attributes;
};

Rule bias_into_dense() {
  const Pattern product = op("Dense", {}, kOwnDomain);
  const Pattern addend = constant();
  return {"dense", product + addend, [=](Match& m, Emitter& e) -> Replacement {
            Epilogue epilogue(m.node(product));
            const Dims& weight = epilogue.inputs[1]->type.shape.value_or(Dims());
            if (epilogue.is_activated() || epilogue.is_gated() || weight.size() != 2) return nullptr;
            const Dim columns = weight[Call(epilogue.node).get_bool("transpose_weight") ? 0 : 1];
            // A plain list fits whatever the product's rank is.
            const bool is_list = m[addend]->type.shape == Dims{columns};
            if (!is_list && !is_per_channel(m[addend], m[product], -1)) return nullptr;
            Value*& bias = epilogue.inputs[kBias];
            if (bias != nullptr && !is_small_bias(bias, std::array{1.0})) return m.refuse(kLargeBias);
            Value* list = is_list ? m[addend] : channel_list(e, m[addend], columns.value());
            bias = bias != nullptr ? e("Add", {bias, list}) : list;
            return epilogue.emit(e);
          }};
}

Rule scale_into_dense() {
  const Pattern product = op("Dense", {}, kOwnDomain);
  const Pattern operand = scalar();
  return {"dense", product * operand | product / operand, [=](Match& m, Emitter& e) -> Replacement {
            Epilogue epilogue(m.node(product));
            if (epilogue.is_activated() || epilogue.inputs[kResidual] || !is_float32(m[product]))
              return nullptr;
            const double factor = m.root().is("Mul") ? *scalar_of(m[operand]) : 1 / *scalar_of(m[operand]);
            const double scale = factor * Call(epilogue.node).get_float("scale");
            if (!std::isnormal(static_cast<float>(factor)) || !std::isnormal(static_cast<float>(scale))) {
              return m.refuse("the scale is zero or not finite");
            }
            epilogue.set({"scale", scale});
            if (Value*& bias = epilogue.inputs[kBias]) {
              if (!is_small_bias(bias, {&factor, 1})) return m.refuse(kLargeBias);
              bias = e("Mul", {bias, e.scalar(factor, bias)});
            }
            return epilogue.emit(e);
          }};
}

/// Gemm takes only matrices, so exporters flatten the leading axes and restore them afterwards.
Rule dense_between_reshapes() {
  const Pattern x = any();
  const Pattern rows = op_with(kReshape, {x}).shared();
  const Pattern product = op("Dense", {rows}, kOwnDomain);
  return {"dense", op("Reshape", {product}), [=](Match& m, Emitter& e) -> Replacement {
            for (const Value* value : {m[x], m[rows], m[product], m.result()}) {
              if (value->type.rank() < 1) return nullptr;
            }
            Dims shape = *m[x]->type.shape;
            if (shape.back() != m[rows]->type.shape->back()) return nullptr;
            shape.back() = m[product]->type.shape->back();
            Epilogue epilogue(m.node(product));
            if (shape != m.result()->type.shape || epilogue.inputs[kResidual] != nullptr) return nullptr;
            epilogue.inputs[0] = m[x];
            return epilogue.emit(e);
          }};
}

Rule residual_into(const char* pass, const char* type) {
  const Pattern fused = op(type, {}, kOwnDomain);
  const Pattern residual = any();
  return {pass, fused + residual, [=](Match& m, Emitter& e) -> Replacement {
            Epilogue epilogue(m.node(fused));
            if (epilogue.is_activated() || epilogue.inputs[kResidual] || m[fused] == m[residual])
              return nullptr;
            if (!same_shape(m[fused], m[residual])) {
              return m.refuse(fmt::format("the addend is {} and the result {}", m[residual]->type.text(),
                                          m[fused]->type.text()));
            }
            if (epilogue.is_gated()) return nullptr;
            epilogue.inputs[kResidual] = m[residual];
            return epilogue.emit(e);
          }};
}

/// The product that ends a gated unit, such as SwiGLU.
Rule gate_into_dense() {
  const Pattern product = op("Dense", {}, kOwnDomain);
  const Pattern gate = any();
  return {"dense", product * gate, [=](Match& m, Emitter& e) -> Replacement {
            Epilogue epilogue(m.node(product));
            if (epilogue.is_activated() || epilogue.inputs[kResidual] || m[product] == m[gate] ||
                m[gate]->constant() || !same_shape(m[product], m[gate]))
              return nullptr;
            epilogue.inputs[kResidual] = m[gate];
            epilogue.set({"gated", 1});
            return epilogue.emit(e);
          }};
}

Rule activation_into(const char* pass, const char* type) {
  const Pattern fused = op(type, {}, kOwnDomain);
  return {pass, op("", {fused}), [=](Match& m, Emitter& e) -> Replacement {
            const Attributes activation = activation_attributes(m.root());
            Epilogue epilogue(m.node(fused));
            if (activation.empty() || epilogue.is_activated()) return nullptr;
            for (const Attribute& attribute : activation) epilogue.set(attribute);
            return epilogue.emit(e);
          }};
}

}  // namespace

void add_epilogue_rules(Rules& rules) {
  rules.insert(rules.end(), {dense(),
                             {"fused_conv", op("Conv", {any(), constant()}), fused_conv},
                             bias_into_dense(),
                             scale_into_dense(),
                             dense_between_reshapes(),
                             residual_into("dense", "Dense"),
                             gate_into_dense(),
                             residual_into("fused_conv", "FusedConv"),
                             activation_into("dense", "Dense"),
                             activation_into("fused_conv", "FusedConv")});
}

}  // namespace tensorgraft
