// What a Conv can take in by a change of its weights or its padding. The arithmetic on the weights is emitted
// as nodes, which are then folded.

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "core/arrays/convert.h"
#include "ops/call.h"
#include "rewrite/operands.h"
#include "rewrite/rules/rules.h"

namespace tensorgraft {
namespace {

using namespace pattern;

constexpr double kLargestFactor = 1 << 20;

/// In a narrower type the new weights would be rounded noticeably.
bool has_wide_constants(const Node& conv) {
  const DType dtype = conv.input(1)->type.dtype;
  return (dtype == DType::kFloat32 || dtype == DType::kFloat64) &&
         (conv.input(2) == nullptr || conv.input(2)->constant());
}

/// What a Mul or Div by a constant multiplies by; 1 for an Add or Sub.
std::vector<double> factors_of(const Node& node, const Value* operand) {
  if (!node.is("Mul") && !node.is("Div")) return {1.0};
  std::vector<double> factors = to_vector<double>(operand->constant()->tensor());
  for (double& factor : factors) factor = node.is("Div") ? 1 / factor : factor;
  return factors;
}

bool are_too_large(const std::vector<double>& factors) {
  return std::any_of(factors.begin(), factors.end(), [](double x) { return std::abs(x) > kLargestFactor; });
}

/// Applies a Mul or Div to the filters, with an element of `list` for each place along their second axis in
/// each group.
Value* scale_second_axis(Emitter& e, const Node& conv, const std::string& type, Value* list) {
  const Shape& shape = conv.input(1)->constant()->shape();
  const int64_t groups = Call(conv).get_int("group");
  Value* grouped = e("Reshape", {conv.input(1), e.ints({groups, shape[0] / groups, shape[1], -1})});
  return e("Reshape",
           {e(type, {grouped, e("Reshape", {list, e.ints({groups, 1, shape[1], 1})})}), e.ints(shape)});
}

Rule affine_into_conv() {
  const Pattern weight = constant();
  const Pattern operand = constant();
  const Pattern conv = op("Conv", {any(), weight}) | op("ConvTranspose", {any(), weight});
  return {"affine_into_conv", (conv * operand) | (conv / operand) | (conv + operand) | (conv - operand),
          [=](Match& m, Emitter& e) -> Replacement {
            const Node& node = m.node(conv);
            const std::string& type = m.root().op.type;
            Value* filters = m[weight];
            Value* bias = node.input(2);
            if (!has_wide_constants(node) || !is_per_channel(m[operand], m[conv], 1)) return nullptr;
            const std::vector<double> factors = factors_of(m.root(), m[operand]);
            if (are_too_large(factors))
              return m.refuse("the factor is so large that the weights might overflow");
            if (bias != nullptr && !is_small_bias(bias, factors))
              return m.refuse("the bias is so large that it may cancel a mean");
            Ints by_filter(filters->type.rank(), 1);
            by_filter[0] = m[conv]->type.shape->at(1).value();
            Value* list = channel_list(e, m[operand], by_filter[0]);
            if (type == "Mul" || type == "Div") {
              filters = node.is("Conv") ? e(type, {filters, e("Reshape", {list, e.ints(by_filter)})})
                                        : scale_second_axis(e, node, type, list);
              if (bias != nullptr) bias = e(type, {bias, list});
            } else {
              bias = e(type, {bias != nullptr ? bias : e.scalar(0, filters->type.dtype), list});
            }
            return e.add(node.op, {node.input(0), filters, bias}, 1, node.attributes)->output();
          }};
}

bool may_pad(const Call& conv) {
  const std::string& automatic = conv.get_string("auto_pad");
  if (automatic != "NOTSET") return automatic != "VALID";
  return conv.has("pads") && conv.get_ints("pads") != Ints(conv.get_ints("pads").size());
}

/// The scale and shift that follow an activation, as in PP-LCNet and in Keras's usual order of layers.
Rule affine_before_conv() {
  const Pattern x = any();
  const Pattern operand = constant();
  const Pattern weight = constant();
  const Pattern affine = (x * operand) | (x / operand) | (x + operand) | (x - operand);
  return {"affine_before_conv", op("Conv", {affine, weight}), [=](Match& m, Emitter& e) -> Replacement {
            const Node& conv = m.root();
            const std::string& type = m.node(affine).op.type;
            if (!has_wide_constants(conv) || !is_per_channel(m[operand], m[x], 1)) return nullptr;
            Value* list = channel_list(e, m[operand], m[x]->type.shape->at(1).value());
            Values inputs = {m[x], m[weight], conv.input(2)};
            if (type == "Mul" || type == "Div") {
              for (const double factor : factors_of(m.node(affine), m[operand])) {
                if (are_too_large({factor, 1 / factor}))
                  return m.refuse("the factor is so far from 1 that the weights might overflow or vanish");
              }
              inputs[1] = scale_second_axis(e, conv, type, list);
              return e.add(conv.op, inputs, 1, conv.attributes)->output();
            }
            if (may_pad(Call(conv))) return m.refuse("the padding would be shifted too");
            // Each shift is multiplied by many weights, whose sum may be a good deal more than 1.
            constexpr std::array kSumOfWeights = {16.0};
            if (!is_small_bias(m[operand], kSumOfWeights) || !is_small_bias(m[weight], std::array{1.0}) ||
                (inputs[2] != nullptr && !is_small_bias(inputs[2], std::array{1.0})))
              return m.refuse("the shift, a weight or the bias is so large that it may cancel a mean");
            Ints axes(m[weight]->type.rank() - 1);
            std::iota(axes.begin(), axes.end(), 1);
            Value* shift =
                e("ReduceSum", {scale_second_axis(e, conv, "Mul", list), e.ints(axes)}, {{"keepdims", 0}});
            inputs[2] = e(type, {inputs[2] != nullptr ? inputs[2] : e.scalar(0, shift), shift});
            return e.add(conv.op, inputs, 1, conv.attributes)->output();
          }};
}

bool pads_with_zeros(const Node& pad) {
  const Call call(pad);
  if (call.get_string("mode") != "constant" || (call.has("value") && call.get_float("value") != 0))
    return false;
  return pad.input(2) == nullptr || uniform_value(pad.input(2)) == 0.0;
}

Rule pad_into_conv() {
  const Pattern x = any();
  const Pattern pad = op("Pad", {x}).shared();
  return {"pad_into_conv", op("Conv", {pad}), [=](Match& m, Emitter& e) -> Replacement {
            const Call conv(m.root());
            const std::optional<Ints> added = pads_of(m.node(pad));
            const int rank = m[x]->type.rank();
            if (!added || rank < 3) return nullptr;
            if (!pads_with_zeros(m.node(pad))) return m.refuse("the padding is not zeros");
            const std::string& automatic = conv.get_string("auto_pad");
            if (automatic != "NOTSET" && automatic != "VALID")
              return m.refuse("the Conv works out its own padding");
            const size_t spatial = rank - 2;
            Ints pads = conv.has("pads") && automatic == "NOTSET" ? conv.get_ints("pads") : Ints(2 * spatial);
            const auto is_bad = [](int64_t amount) { return amount < 0 || amount > INT32_MAX; };
            if (pads.size() != 2 * spatial || std::any_of(pads.begin(), pads.end(), is_bad)) return nullptr;
            for (size_t i = 0; i < added->size(); ++i) {
              const size_t axis = i % rank;
              const int64_t amount = (*added)[i];
              if (is_bad(amount) || (axis < 2 && amount != 0)) {
                return m.refuse("the Pad crops, or pads the batch or the channels");
              }
              if (axis >= 2) pads[i / rank * spatial + axis - 2] += amount;
            }
            Attributes attributes = m.root().attributes;
            std::erase_if(attributes,
                          [](const Attribute& a) { return a.name == "pads" || a.name == "auto_pad"; });
            attributes.emplace_back("pads", std::move(pads));
            return e.add(m.root().op, {m[x], m.root().input(1), m.root().input(2)}, 1, attributes)->output();
          }};
}

}  // namespace

void add_convolution_rules(Rules& rules) {
  rules.insert(rules.end(), {affine_into_conv(), affine_before_conv(), pad_into_conv()});
}

}  // namespace tensorgraft
