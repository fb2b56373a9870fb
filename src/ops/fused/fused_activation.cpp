#include "ops/fused/fused_activation.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/arrays/convert.h"
#include "ops/emitter.h"
#include "ops/registry.h"

namespace tensorgraft {
namespace {

using Kind = Activation::Kind;

/// Swish with an alpha of 1 has a name of its own.
constexpr std::string_view kSilu = "silu";

bool is_silu(const Activation& f) { return f.kind == Kind::kSwish && f.alpha == 1; }

/// NaN unless the input is a constant of one element that would not raise the result's rank.
float scalar_input(const Node& node, size_t index) {
  if (node.input(0) == nullptr || node.input(index) == nullptr) return NAN;
  const WeightPtr& weight = node.input(index)->constant();
  if (!weight || weight->size() != 1 || weight->dtype() == DType::kString) return NAN;
  if (!node.is("Clip") && std::ssize(weight->shape()) > std::max(0, node.input(0)->type.rank())) return NAN;
  return to_vector<float>(weight->tensor())[0];
}

std::optional<Activation> clip_of(const Call& call) {
  const auto bound = [&](const char* attribute, size_t input, float fallback) {
    if (call.version() < 11) return call.has(attribute) ? call.get_float(attribute) : fallback;
    return call.has_input(input) ? scalar_input(call.node(), input) : fallback;
  };
  constexpr float kLargest = std::numeric_limits<float>::max();
  const Activation clip = {Kind::kClip, bound("min", 1, -kLargest), bound("max", 2, kLargest)};
  return clip.alpha <= clip.beta ? std::optional(clip) : std::nullopt;
}

}  // namespace

std::optional<Activation> activation_of(const Node& node) {
  for (const Activation::Row& row : Activation::table()) {
    if (row.op.empty() || !node.is(row.op) || find_op(node) == nullptr) continue;
    const Call call(node);
    if (row.kind == Kind::kClip) return clip_of(call);
    if (!row.approximate.empty() && call.get_string("approximate") != row.approximate) continue;
    // Before version 7, attributes steered the broadcasting.
    if (row.exponent != 0 && (call.version() < 7 || scalar_input(node, 1) != row.exponent)) continue;
    return Activation{row.kind, row.parameters > 0 ? call.get_float("alpha") : 0,
                      row.parameters > 1 ? call.get_float("beta") : 0};
  }
  return std::nullopt;
}

Attributes activation_attributes(const Node& node) {
  const std::optional<Activation> f = activation_of(node);
  if (!f || f->row().name.empty()) return {};
  return {{"activation", std::string(is_silu(*f) ? kSilu : f->row().name)},
          {"alpha", f->alpha},
          {"beta", f->beta}};
}

Activation fused_activation(const Call& call) {
  const std::string& name = call.get_string("activation");
  if (name.empty()) return {};
  if (name == kSilu) return {Kind::kSwish, 1};
  for (const Activation::Row& row : Activation::table()) {
    if (row.name == name) return {row.kind, call.get_float("alpha"), call.get_float("beta")};
  }
  fail(ErrorKind::kInvalidModel, "there is no activation '{}'", name);
}

Op with_activation(Op op) {
  return op.attribute("activation", "").attribute("alpha", 0.0).attribute("beta", 0.0);
}

Attributes without_activation(Attributes attributes) {
  std::erase_if(attributes, [](const Attribute& attribute) {
    return attribute.name == "activation" || attribute.name == "alpha" || attribute.name == "beta";
  });
  return attributes;
}

Value* emit_activation(Emitter& e, const Activation& f, Value* x) {
  const Activation::Row& row = f.row();
  if (f.kind == Kind::kIdentity) return x;
  if (f.kind == Kind::kClip) return e(row.op, {x, e.scalar(f.alpha, x), e.scalar(f.beta, x)});
  if (is_silu(f)) return e("Mul", {x, e("Sigmoid", {x})});
  if (row.exponent != 0) return e(row.op, {x, e.scalar(row.exponent, x)});
  Attributes attributes;
  if (row.parameters > 0) attributes.emplace_back("alpha", f.alpha);
  if (row.parameters > 1) attributes.emplace_back("beta", f.beta);
  if (!row.approximate.empty()) attributes.emplace_back("approximate", std::string(row.approximate));
  return e(row.op, {x}, std::move(attributes));
}

}  // namespace tensorgraft
