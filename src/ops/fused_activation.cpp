#include "ops/fused_activation.h"

#include <utility>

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

}  // namespace tensorgraft
