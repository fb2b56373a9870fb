// Norms that only the engine recognises: group norms, for which most opsets have no operator, and norms that
// are spelled with means along other axes than the last, or as Keras and Flax spell them.

#include <algorithm>

#include "ops/call.h"
#include "ops/onnx/movement/axes.h"
#include "ops/onnx/reductions/reduction_axes.h"
#include "rewrite/fusions/fusions.h"
#include "rewrite/operands.h"

namespace tensorgraft {
namespace {

using namespace pattern;

Value* filled_list(Emitter& e, double value, int64_t size) {
  return e("Expand", {e.scalar(value, DType::kFloat32), e.ints({size})});
}

/// PyTorch's exporters make each group one channel of an InstanceNormalization.
Rule group_norm_between_reshapes() {
  const Pattern x = any();
  const Pattern split = op("Reshape", {x}).shared();
  const Pattern norm = op("InstanceNormalization", {split, constant(), constant()});
  return {"group_norm", op("Reshape", {norm}), [=](Match& m, Emitter& e) -> Replacement {
            const Type& result = m.result()->type;
            if (result.dtype != DType::kFloat32 || result.rank() < 2 || m[split]->type.rank() < 2)
              return nullptr;
            const Dims& images = *result.shape;
            const Dims& grouped = *m[split]->type.shape;
            if (images[0] != grouped[0] || !images[1].is_constant() || !grouped[1].is_constant())
              return m.refuse("the Reshape may change the batch, or the channels are not known");
            const int64_t groups = grouped[1].value();
            const int64_t channels = images[1].value();
            if (groups < 1 || channels < 1 || channels % groups != 0)
              return m.refuse("the groups do not hold whole channels");
            Value* input =
                same_shape(m[x], m.result())
                    ? m[x]
                    : e.add(m.root().op, {m[split], m.root().input(1)}, 1, m.root().attributes)->output();
            const auto by_channel = [&](size_t index) {
              Value* column = e("Reshape", {m.node(norm).input(index), e.ints({groups, 1})});
              return e("Reshape",
                       {e("Expand", {column, e.ints({groups, channels / groups})}), e.ints({channels})});
            };
            return e("GroupNormalization", {input, by_channel(1), by_channel(2)},
                     {{"num_groups", groups}, {"epsilon", double{Call(m.node(norm)).get_float("epsilon")}}});
          }};
}

Rule affine_into_group_norm() {
  const Pattern norm = op("GroupNormalization");
  const Pattern operand = constant();
  return {"group_norm", (norm * operand) | (norm + operand), [=](Match& m, Emitter& e) -> Replacement {
            const Node& node = m.node(norm);
            const bool is_scale = m.root().is("Mul");
            // Before version 21 the parameters are a group's, not a channel's.
            if (node.op.version < 21 || m[norm]->type.dtype != DType::kFloat32 ||
                uniform_value(node.input(2)) != 0.0 || (is_scale && uniform_value(node.input(1)) != 1.0) ||
                !is_per_channel(m[operand], m[norm], 1))
              return nullptr;
            Values inputs = node.inputs();
            inputs[is_scale ? 1 : 2] =
                channel_list(e, m[operand], m[norm]->type.shape.value_or(Dims(2))[1].value());
            return e.add(node.op, inputs, 1, node.attributes)->output();
          }};
}

/// scale * (x - mean) / sqrt(variance + epsilon) + shift, with moments along `axes`.
struct SpelledNorm {
  Value* x;
  Ints axes;
  double epsilon;
  Value* scale;  ///< Null if there is none, as is the shift.
  Value* shift;

  int rank() const { return x->type.rank(); }
  const Dim& size(int64_t axis) const { return x->type.shape->at(axis); }

  /// The scale or the shift as a list, which is then done with, if it varies only along the axes from `first`
  /// up to `end`. Their sizes are constant. Otherwise null.
  Value* take(Emitter& e, Value*& parameter, int64_t first, int64_t end) const {
    if (parameter == nullptr) return nullptr;
    Ints own = parameter->constant()->shape();
    own.insert(own.begin(), rank() - own.size(), 1);
    const Ints part(own.begin() + first, own.begin() + end);
    if (element_count(part) != element_count(own)) return nullptr;
    Ints whole;
    for (int64_t axis = first; axis < end; ++axis) whole.push_back(size(axis).value());
    Value* block =
        e("Expand", {e("Reshape", {std::exchange(parameter, nullptr), e.ints(part)}), e.ints(whole)});
    return e("Reshape", {block, e.ints({-1})});
  }

  /// Applies whatever of the two the operator has not taken.
  Value* finish(Emitter& e, Value* y) const {
    if (scale != nullptr) y = e("Mul", {y, scale});
    return shift != nullptr ? e("Add", {y, shift}) : y;
  }

  /// The scale and then the shift, as the inputs that follow the data.
  Values parameters(Emitter& e, int64_t first, int64_t end, int64_t count) {
    Value* factors = take(e, scale, first, end);
    Value* terms = scale == nullptr ? take(e, shift, first, end) : nullptr;
    return {factors != nullptr ? factors : filled_list(e, 1, count),
            terms != nullptr ? terms : filled_list(e, 0, count)};
  }
};

/// Applies `norm` to `x` with its axis `from` moved to `to`.
Value* with_axis_moved(Emitter& e, Value* x, int64_t from, int64_t to, FunctionRef<Value*(Value*)> norm) {
  if (from == to) return norm(x);
  const auto moved = [&](Value* value, int64_t source, int64_t target) {
    Ints order = first_axes(x->type.rank());
    order.erase(order.begin() + source);
    order.insert(order.begin() + target, source);
    return e("Transpose", {value}, {{"perm", order}});
  };
  return moved(norm(moved(x, from, to)), to, from);
}

Value* as_norm_of_one_axis(Emitter& e, SpelledNorm norm) {
  const int64_t axis = norm.axes[0];
  const Values parameters = norm.parameters(e, axis, axis + 1, norm.size(axis).value());
  return norm.finish(
      e, with_axis_moved(e, norm.x, axis, norm.rank() - 1, [&](Value* rows) {
        return e("LayerNormalization", {rows, parameters[0], parameters[1]}, {{"epsilon", norm.epsilon}});
      }));
}

/// The moments are along all axes but the first and that of the groups. If the latter is the last but one,
/// the last has the channels of a group.
Value* as_group_norm(Emitter& e, SpelledNorm norm, int64_t axis) {
  const bool is_split = axis > 1 && axis == norm.rank() - 2;
  const int64_t groups = norm.size(axis).value();
  const int64_t width = is_split ? norm.size(axis + 1).value() : 1;
  const Values parameters = norm.parameters(e, axis, axis + (is_split ? 2 : 1), groups * width);
  const auto ending_in = [&](Value* value, const Ints& sizes) {
    // A zero keeps the size that the axis has.
    Ints target(axis, 0);
    target.insert(target.end(), sizes.begin(), sizes.end());
    return is_split ? e("Reshape", {value, e.ints(target)}) : value;
  };
  Value* y = with_axis_moved(e, ending_in(norm.x, {groups * width}), axis, 1, [&](Value* images) {
    return e("GroupNormalization", {images, parameters[0], parameters[1]},
             {{"num_groups", groups}, {"epsilon", norm.epsilon}});
  });
  return norm.finish(e, ending_in(y, {groups, width}));
}

Replacement as_operator(Match& m, Emitter& e, const SpelledNorm& norm, bool wants_groups) {
  const auto is_known = [&](int64_t axis) {
    return norm.size(axis).is_constant() && norm.size(axis).value() > 0;
  };
  const int rank = norm.rank();
  if (norm.axes.size() == 1) {
    if (wants_groups) return nullptr;
    if (!is_known(norm.axes[0])) return m.refuse("the size of the axis is not known");
    return as_norm_of_one_axis(e, norm);
  }
  const std::vector<bool> is_reduced = axis_mask(norm.axes, rank);
  const int64_t axis = std::find(is_reduced.begin() + 1, is_reduced.end(), false) - is_reduced.begin();
  if (!wants_groups) return nullptr;
  if (is_reduced[0] || std::ssize(norm.axes) != rank - 2 || (axis > 1 && axis < rank - 2))
    return m.refuse("the means are not along the pixels of each image");
  if (!is_known(axis) || (axis > 1 && !is_known(rank - 1))) return m.refuse("the channels are not known");
  return as_group_norm(e, norm, axis);
}

/// Those of a mean that keeps them; none for any other.
Ints axes_of_mean(const Node& mean) {
  if (mean.is("ReduceMean"))
    return Call(mean).get_bool("keepdims") ? reduction_axes(mean).value_or(Ints()) : Ints();
  Ints axes = first_axes(std::max(mean.input(0)->type.rank(), 0));
  std::erase_if(axes, [](int64_t axis) { return axis < 2; });
  return axes;
}

/// Whether all that reads `value` is a node of this type, with a constant.
bool goes_on_to(const Value* value, std::string_view type) {
  const Node* next = value->uses().size() == 1 ? value->uses()[0].node : nullptr;
  const Value* other =
      next != nullptr && next->is(type) ? next->input(next->input(0) == value ? 1 : 0) : nullptr;
  return other != nullptr && other->constant() && other->type.rank() <= value->type.rank();
}

Rule norm_of_moments(bool wants_groups) {
  const auto mean = [](const Pattern& p) { return op("ReduceMean", {p}) | op("GlobalAveragePool", {p}); };
  const auto square = [](const Pattern& p) { return p * p | op("Pow", {p, number(2)}); };
  const Pattern x = any();
  const Pattern epsilon = scalar();
  const Pattern scale = constant();
  const Pattern shift = constant();
  const Pattern centre = mean(x);
  const Pattern centred = x - centre;
  const Pattern spread = mean(square(centred));
  // Keras takes off what rounding has left of the mean, and Flax does without centring.
  const Pattern missed = mean(centred);
  const Pattern power = mean(square(x));
  const Pattern difference = (spread - square(missed)) | (power - square(centre));
  const Pattern variance = spread | difference | op("Max", {difference, number(0)});
  const Pattern root = op("Sqrt", {variance + epsilon});
  const Pattern inverse =
      op("Reciprocal", {root}) | number(1) / root | op("Pow", {variance + epsilon, number(-0.5)});
  const Pattern gain = inverse * scale | scale / root | inverse;
  const Pattern unit = centred / root | centred * inverse;
  const Pattern scaled = unit * scale | unit | centred * gain;
  const Pattern offset = (shift - centre * gain) | (op("Neg", {centre}) * gain + shift);
  return {wants_groups ? "group_norm" : "layer_norm", (scaled + shift) | (x * gain + offset) | scaled,
          [=](Match& m, Emitter& e) -> Replacement {
            if (m[x]->type.dtype != DType::kFloat32 || !same_shape(m[x], m.result())) return nullptr;
            // A longer match follows, which takes that constant in too.
            if (m[shift] == nullptr &&
                (goes_on_to(m.result(), "Add") || (m[scale] == nullptr && goes_on_to(m.result(), "Mul"))))
              return nullptr;
            const Ints axes = axes_of_mean(m.node(centre));
            for (const Pattern& other : {spread, missed, power}) {
              if (axes.empty() || (m[other] != nullptr && axes_of_mean(m.node(other)) != axes))
                return nullptr;
            }
            return as_operator(m, e, {m[x], axes, *scalar_of(m[epsilon]), m[scale], m[shift]}, wants_groups);
          }};
}

}  // namespace

void add_spelled_norm_rules(Rules& rules) {
  rules.insert(rules.end(), {group_norm_between_reshapes(), affine_into_group_norm(), norm_of_moments(false),
                             norm_of_moments(true)});
}

}  // namespace tensorgraft
