// Normalisations. An RMS norm of a centred input is a layer norm, and either takes in the scale and the shift
// that follow it.

#include <algorithm>
#include <cmath>

#include "core/arrays/convert.h"
#include "ops/call.h"
#include "rewrite/operands.h"
#include "rewrite/rules/rules.h"

namespace tensorgraft {
namespace {

using namespace pattern;

constexpr const char* kDifferentAxes = "the mean and the variance are over different axes";

/// The first axis, counted from the back, if the ReduceMean covers just the last axes and keeps them.
std::optional<int> trailing_axes(const Node& mean) {
  const int rank = mean.input(0)->type.rank();
  std::optional<Ints> axes = list_of(mean, "axes", 1);
  if (!axes || axes->empty() || rank < 0 || !Call(mean).get_bool("keepdims")) return std::nullopt;
  for (int64_t& axis : *axes) axis = normalize_axis(axis, rank) - rank;
  std::sort(axes->begin(), axes->end());
  const int first = -static_cast<int>(axes->size());
  for (size_t i = 0; i < axes->size(); ++i) {
    if ((*axes)[i] != first + static_cast<int>(i)) return std::nullopt;
  }
  return first;
}

/// With `centred`, only where the input is centred too. That does without RMSNormalization, which a model's
/// opset may lack.
Rule spelled_norm(bool centred) {
  const Pattern input = any();
  const Pattern centre = op("ReduceMean", {input});
  const Pattern x = centred ? input - centre : input;
  const Pattern epsilon = scalar();
  const Pattern mean = op("ReduceMean", {x * x | op("Pow", {x, constant()})});
  const Pattern root = op("Sqrt", {mean + epsilon});
  const Pattern inverse =
      op("Reciprocal", {root}) | number(1) / root | op("Pow", {mean + epsilon, number(-0.5)});
  const auto replace = [=](Match& m, Emitter& e) -> Replacement {
    // An exponent may be an integer, which `number` does not match.
    const Node* power = made_by(m.node(mean).input(0), "Pow");
    if (power && (uniform_value(power->input(1)) != 2.0 || !same_shape(power->output(), m[x]))) {
      return nullptr;
    }
    if (m[x]->type.dtype == DType::kFloat64) return m.refuse("the operator computes in float32");
    const std::optional<int> axis = trailing_axes(m.node(mean));
    if (!axis) return m.refuse("the mean is not over the last axes, or does not keep them");
    if (centred && trailing_axes(m.node(centre)) != axis) return m.refuse(kDifferentAxes);
    // The sizes are read ahead of any centring, which must have no other user to join a layer norm.
    const Node* centring = made_by(m[x], "Sub");
    Value* sized = centring && same_shape(centring->input(0), m[x]) ? centring->input(0) : m[x];
    Value* ones = e("Expand", {e.scalar(1, m[x]), e("Shape", {sized}, {{"start", *axis}})});
    return e(centred ? "LayerNormalization" : "RMSNormalization", {m[input], ones},
             {{"axis", *axis}, {"epsilon", *scalar_of(m[epsilon])}});
  };
  return {centred ? "layer_norm" : "rms_norm", x / root | x * inverse, replace};
}

/// Counted from the back. Throws Undetermined if the rank is unknown.
int first_axis(const Node& norm) {
  const int rank = norm.input(0)->type.rank();
  if (rank < 0) throw Undetermined();
  return normalize_axis(Call(norm).get_int("axis"), rank) - rank;
}

Rule layer_norm() {
  const Pattern x = any();
  const Pattern scale = any();
  const Pattern mean = op("ReduceMean", {x});
  return {"layer_norm", op("RMSNormalization", {x - mean, scale}), [=](Match& m, Emitter& e) -> Replacement {
            if (trailing_axes(m.node(mean)) != first_axis(m.root())) return m.refuse(kDifferentAxes);
            return e("LayerNormalization", {m[x], m[scale]}, m.root().attributes);
          }};
}

/// `operand` as a scale or bias of the norm, or null if it varies along other axes too.
Value* as_parameter(Emitter& e, const Node& norm, Value* operand) {
  const Value* scale = norm.input(1);
  const Type& result = norm.output()->type;
  if (!scale->constant() || scale->type.dtype != operand->type.dtype || !result.shape) return nullptr;
  const Dims sizes(result.shape->end() + first_axis(norm), result.shape->end());
  if (scale->type.shape != sizes || operand->type.rank() > result.rank()) return nullptr;
  if (sizes.size() == 1 && is_per_channel(operand, norm.output(), -1)) {
    return channel_list(e, operand, sizes[0].value());
  }
  return same_shape(operand, scale) ? operand : nullptr;
}

Rule scale_into_norm(const char* pass, const char* type) {
  const Pattern norm = op(type);
  const Pattern factor = constant();
  return {pass, norm * factor, [=](Match& m, Emitter& e) -> Replacement {
            const Node& node = m.node(norm);
            // Only a scale of ones is replaced, as the product of two would be rounded to their type.
            if (node.input(2) != nullptr || uniform_value(node.input(1)) != 1.0) return nullptr;
            Value* scale = as_parameter(e, node, m[factor]);
            return scale ? e(type, {node.input(0), scale}, node.attributes) : nullptr;
          }};
}

Rule bias_into_layer_norm() {
  const Pattern norm = op("LayerNormalization");
  const Pattern shift = constant();
  return {"layer_norm", norm + shift, [=](Match& m, Emitter& e) -> Replacement {
            const Node& node = m.node(norm);
            Value* bias = node.input(2) == nullptr ? as_parameter(e, node, m[shift]) : nullptr;
            return bias ? e("LayerNormalization", {node.input(0), node.input(1), bias}, node.attributes)
                        : nullptr;
          }};
}

/// Whether the mean of a BatchNormalization with constant parameters can join its bias.
bool has_small_mean(const Call& norm) {
  const auto parameter = [&](size_t i) {
    return to_vector<double>(norm.node().input(i)->constant()->tensor());
  };
  const std::vector<double> scales = parameter(1);
  std::vector<double> factors = parameter(4);
  if (factors.empty() || scales.size() != factors.size()) return false;
  for (size_t i = 0; i < factors.size(); ++i)
    factors[i] = scales[i] / std::sqrt(factors[i] + norm.get_float("epsilon"));
  return is_small_bias(norm.node().input(3), factors);
}

Replacement batch_norm_as_affine(Match& m, Emitter& e) {
  const Node& node = m.root();
  const Call call(node);
  Value* x = node.input(0);
  const DType dtype = x->type.dtype;
  if (node.outputs().size() > 1 || (call.has("training_mode") && call.get_bool("training_mode")))
    return nullptr;
  if (node.op.version < 7 || x->type.rank() < 2) return nullptr;
  if (dtype != DType::kFloat32 && dtype != DType::kFloat64) return nullptr;
  for (size_t i = 1; i <= 4; ++i) {
    if (!node.input(i)->constant() || node.input(i)->type.rank() != 1) return nullptr;
  }
  Ints shape(x->type.rank() - 1, 1);
  shape[0] = -1;
  const auto parameter = [&](size_t index) { return e.cast(node.input(index), DType::kFloat64); };
  const auto by_channel = [&](Value* list) { return e("Reshape", {e.cast(list, dtype), e.ints(shape)}); };
  Value* variance = e("Add", {parameter(4), e.scalar(call.get_float("epsilon"), DType::kFloat64)});
  Value* factor = e("Div", {parameter(1), e("Sqrt", {variance})});
  if (!has_small_mean(call)) {
    Value* centred = e("Sub", {x, by_channel(node.input(3))});
    return e("Add", {e("Mul", {centred, by_channel(factor)}), by_channel(node.input(2))});
  }
  Value* shift = by_channel(e("Sub", {parameter(2), e("Mul", {parameter(3), factor})}));
  return e("Add", {e("Mul", {x, by_channel(factor)}), shift});
}

}  // namespace

void add_normalization_rules(Rules& rules) {
  rules.insert(rules.end(), {spelled_norm(true),
                             spelled_norm(false),
                             layer_norm(),
                             scale_into_norm("rms_norm", "RMSNormalization"),
                             scale_into_norm("layer_norm", "LayerNormalization"),
                             bias_into_layer_norm(),
                             {"batch_norm", op("BatchNormalization"), batch_norm_as_affine}});
}

}  // namespace tensorgraft
