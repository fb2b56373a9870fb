// Activations that exporters spell out in elementary operators.

#include <cmath>
#include <numbers>

#include "ops/call.h"
#include "ops/fused/fused_activation.h"
#include "rewrite/operands.h"
#include "rewrite/rules/rules.h"

namespace tensorgraft {
namespace {

using namespace pattern;

Pattern times(const Pattern& x, double factor) { return x * number(factor) | x / number(1 / factor); }

/// x * (1 + curve) / 2
Pattern gated(const Pattern& x, const Pattern& curve) {
  const Pattern gate = curve + number(1);
  return times(x * gate, 0.5) | times(x, 0.5) * gate | x * times(gate, 0.5);
}

Rule gelu() {
  const Pattern x = any();
  return {"gelu", gated(x, op("Erf", {times(x, 1 / std::numbers::sqrt2)})),
          [=](Match& m, Emitter& e) { return e("Gelu", {m[x]}); }};
}

Rule gelu_tanh() {
  const double slope = std::sqrt(2 / std::numbers::pi);
  const Pattern x = any();
  const Pattern k = number(0.044715);
  const Pattern square = x * x | op("Pow", {x, number(2)});
  const Pattern cubic = op("Pow", {x, number(3)}) * k | product_of(square, x, k) | ((k * x) * x) * x;
  const Pattern quadratic = square * k | (k * x) * x;
  const Pattern inner = times(x + cubic, slope) | product_of(x, number(slope), quadratic + number(1));
  return {"gelu", gated(x, op("Tanh", {inner})), [=](Match& m, Emitter& e) {
            return e("Gelu", {m[x]}, {{"approximate", std::string("tanh")}});
          }};
}

Rule silu() {
  const Pattern x = any();
  return {"silu", x * op("Sigmoid", {x}), [=](Match& m, Emitter& e) { return e("Swish", {m[x]}); }};
}

/// As in CLIP's approximation of Gelu.
Rule silu_with_slope() {
  const Pattern x = any();
  const Pattern slope = scalar();
  return {"silu", x * op("Sigmoid", {x * slope}), [=](Match& m, Emitter& e) -> Replacement {
            const double alpha = *scalar_of(m[slope]);
            // The attribute is a float32, and a kernel multiplies it by a constant.
            if (m[x]->type.dtype != DType::kFloat32 || !(std::abs(alpha) <= 1 << 20)) return nullptr;
            return e("Swish", {m[x]}, {{"alpha", alpha}});
          }};
}

Rule hard_swish() {
  const Pattern x = any();
  const Pattern gate = op("HardSigmoid", {x});
  return {"hard_swish", x * gate, [=](Match& m, Emitter& e) -> Replacement {
            const Call call(m.node(gate));
            const bool is_sixth = std::abs(call.get_float("alpha") * 6 - 1) <= 3e-6F;
            if (!is_sixth || call.get_float("beta") != 0.5F) {
              return m.refuse("the HardSigmoid's alpha and beta are not 1/6 and 1/2");
            }
            return e("HardSwish", {m[x]});
          }};
}

/// Hard sigmoid and hard swish as Paddle and TensorFlow spell them, with Clip(x + 3, 0, 6) / 6.
Rule through_relu6(bool is_swish) {
  const Pattern x = any();
  const Pattern clip = op("Clip", {x + number(3)});
  const Pattern swish = times(x * clip, 1.0 / 6) | times(x, 1.0 / 6) * clip;
  return {"hard_swish", is_swish ? swish : times(clip, 1.0 / 6), [=](Match& m, Emitter& e) -> Replacement {
            // The operators hold their sixth as a float32.
            if (m[x]->type.dtype == DType::kFloat64) return nullptr;
            const std::optional<Activation> bounds = activation_of(m.node(clip));
            if (!bounds || bounds->alpha != 0 || bounds->beta != 6)
              return m.refuse("the Clip is not from 0 to 6");
            return is_swish ? e("HardSwish", {m[x]}) : e("HardSigmoid", {m[x]}, {{"alpha", 1.0 / 6}});
          }};
}

}  // namespace

void add_activation_rules(Rules& rules) {
  rules.insert(rules.end(), {gelu(), gelu_tanh(), silu(), silu_with_slope(), hard_swish(),
                             through_relu6(true), through_relu6(false)});
}

}  // namespace tensorgraft
