#include "ops/onnx/layers/gate_function.h"

#include <algorithm>
#include <cctype>

namespace tensorgraft {
namespace {

using Kind = Activation::Kind;

/// The names that ONNX allows, with the defaults of their parameters.
constexpr std::pair<std::string_view, Activation> kGates[] = {
    {"Sigmoid", {Kind::kSigmoid}},
    {"Tanh", {Kind::kTanh}},
    {"Relu", {Kind::kRelu}},
    {"Affine", {Kind::kAffine, 1, 0}},
    {"LeakyRelu", {Kind::kLeakyRelu, 0.01F}},
    {"ThresholdedRelu", {Kind::kThreshold, 1}},
    {"ScaledTanh", {Kind::kScaledTanh, 1, 1}},
    {"HardSigmoid", {Kind::kHardSigmoid, 0.2F, 0.5F}},
    {"Elu", {Kind::kElu, 1}},
    {"Softsign", {Kind::kSoftsign}},
    {"Softplus", {Kind::kSoftplus}},
};

/// Exporters differ in how they capitalise the names.
Activation find_gate(std::string_view name) {
  const auto same_letter = [](unsigned char a, unsigned char b) {
    return std::tolower(a) == std::tolower(b);
  };
  for (const auto& [known, function] : kGates) {
    if (std::ranges::equal(name, known, same_letter)) return function;
  }
  fail(ErrorKind::kInvalidModel, "there is no activation '{}'", name);
}

}  // namespace

std::vector<Activation> gate_functions(const Call& call, std::span<const Kind> defaults, int64_t directions) {
  std::vector<Activation> functions(defaults.size() * directions);
  if (!call.has("activations") || call.get_strings("activations").empty()) {
    for (size_t i = 0; i < functions.size(); ++i) functions[i].kind = defaults[i % defaults.size()];
    return functions;
  }
  const std::vector<std::string>& names = call.get_strings("activations");
  // RNN's own default lists two functions, whatever the direction.
  if (names.size() != functions.size() && names.size() != 2 * defaults.size()) {
    fail(ErrorKind::kInvalidModel, "attribute 'activations' must have {} entries but has {}",
         functions.size(), names.size());
  }
  // Each list of parameters is used up by the functions that take one, in order.
  const auto take = [&](const char* list, size_t& next, float& parameter) {
    if (call.has(list) && next < call.get_floats(list).size()) parameter = call.get_floats(list)[next++];
  };
  for (size_t i = 0, alphas = 0, betas = 0; i < functions.size(); ++i) {
    functions[i] = find_gate(names[i]);
    if (functions[i].row().parameters > 0) take("activation_alpha", alphas, functions[i].alpha);
    if (functions[i].row().parameters > 1) take("activation_beta", betas, functions[i].beta);
  }
  return functions;
}

}  // namespace tensorgraft
