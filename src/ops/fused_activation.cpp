#include "ops/fused_activation.h"

#include <utility>

#include "ops/expansion.h"

namespace tensorgraft {

Activation fused_activation(const Call& call) {
  using Kind = Activation::Kind;
  static constexpr std::pair<std::string_view, Kind> kKinds[] = {{"", Kind::kIdentity},
                                                                 {"relu", Kind::kRelu},
                                                                 {"clip", Kind::kClip},
                                                                 {"leaky_relu", Kind::kLeakyRelu},
                                                                 {"sigmoid", Kind::kSigmoid},
                                                                 {"tanh", Kind::kTanh},
                                                                 {"gelu", Kind::kGelu},
                                                                 {"gelu_tanh", Kind::kGeluTanh},
                                                                 {"hard_sigmoid", Kind::kHardSigmoid},
                                                                 {"hard_swish", Kind::kHardSwish}};
  const std::string& name = call.get_string("activation");
  if (name == "silu") return {Kind::kSwish, 1};
  for (const auto& [known, kind] : kKinds) {
    if (known == name) return {kind, call.get_float("alpha"), call.get_float("beta")};
  }
  fail(ErrorKind::kInvalidModel, "there is no activation '{}'", name);
}

Value* emit_activation(Expansion& e, Value* x) {
  using Kind = Activation::Kind;
  const Activation activation = fused_activation(e);
  const double alpha = activation.alpha;
  const double beta = activation.beta;
  switch (activation.kind) {
    case Kind::kIdentity:
      return x;
    case Kind::kRelu:
      return e("Relu", {x});
    case Kind::kClip:
      return e("Clip", {x, e.scalar(alpha, x), e.scalar(beta, x)});
    case Kind::kLeakyRelu:
      return e("LeakyRelu", {x}, {{"alpha", alpha}});
    case Kind::kSigmoid:
      return e("Sigmoid", {x});
    case Kind::kTanh:
      return e("Tanh", {x});
    case Kind::kGelu:
      return e("Gelu", {x});
    case Kind::kGeluTanh:
      return e("Gelu", {x}, {{"approximate", std::string("tanh")}});
    case Kind::kSwish:
      return e("Mul", {x, e("Sigmoid", {x})});
    case Kind::kHardSigmoid:
      return e("HardSigmoid", {x}, {{"alpha", alpha}, {"beta", beta}});
    case Kind::kHardSwish:
      return e("HardSwish", {x});
    default:
      fail(ErrorKind::kUnsupported, "activation '{}' has no expansion", e.get_string("activation"));
  }
}

}  // namespace tensorgraft
