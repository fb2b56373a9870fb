#include "ops/gate_function.h"

#include <algorithm>
#include <cctype>
#include <cmath>

namespace tensorgraft {
namespace {

using Kind = GateFunction::Kind;

struct Definition {
  std::string_view name;
  int parameters;
  GateFunction function;
};

constexpr Definition kDefinitions[] = {
    {"Sigmoid", 0, {Kind::kSigmoid}},
    {"Tanh", 0, {Kind::kTanh}},
    {"Relu", 0, {Kind::kRelu}},
    {"Affine", 2, {Kind::kAffine, 1, 0}},
    {"LeakyRelu", 1, {Kind::kLeakyRelu, 0.01}},
    {"ThresholdedRelu", 1, {Kind::kThresholdedRelu, 1}},
    {"ScaledTanh", 2, {Kind::kScaledTanh, 1, 1}},
    {"HardSigmoid", 2, {Kind::kHardSigmoid, 0.2, 0.5}},
    {"Elu", 1, {Kind::kElu, 1}},
    {"Softsign", 0, {Kind::kSoftsign}},
    {"Softplus", 0, {Kind::kSoftplus}},
};

/// Exporters differ in how they capitalise the names.
const Definition& find_definition(std::string_view name) {
  const auto same_letter = [](unsigned char a, unsigned char b) {
    return std::tolower(a) == std::tolower(b);
  };
  for (const Definition& definition : kDefinitions) {
    if (std::equal(name.begin(), name.end(), definition.name.begin(), definition.name.end(), same_letter)) {
      return definition;
    }
  }
  fail(ErrorKind::kInvalidModel, "there is no activation '{}'", name);
}

double value_at(const GateFunction& f, double x) {
  switch (f.kind) {
    case Kind::kSigmoid:
      return 1 / (1 + std::exp(-x));
    case Kind::kTanh:
      return std::tanh(x);
    case Kind::kRelu:
      return x < 0 ? 0 : x;
    case Kind::kAffine:
      return f.alpha * x + f.beta;
    case Kind::kLeakyRelu:
      return x < 0 ? f.alpha * x : x;
    case Kind::kThresholdedRelu:
      return x < f.alpha ? 0 : x;
    case Kind::kScaledTanh:
      return f.alpha * std::tanh(f.beta * x);
    case Kind::kHardSigmoid:
      return std::clamp(f.alpha * x + f.beta, 0.0, 1.0);
    case Kind::kElu:
      return x < 0 ? f.alpha * std::expm1(x) : x;
    case Kind::kSoftsign:
      return x / (1 + std::abs(x));
    case Kind::kSoftplus:
      return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x)));
  }
  return x;
}

}  // namespace

void GateFunction::operator()(float* values, int64_t count, const Routines& routines) const {
  if (kind == Kind::kSigmoid) return routines.activate({Activation::Kind::kSigmoid}, values, count);
  if (kind == Kind::kTanh) return routines.activate({Activation::Kind::kTanh}, values, count);
  if (kind == Kind::kRelu) return routines.activate({Activation::Kind::kRelu}, values, count);
  for (int64_t i = 0; i < count; ++i) values[i] = static_cast<float>(value_at(*this, values[i]));
}

void GateFunction::operator()(double* values, int64_t count, const Routines& /*routines*/) const {
  for (int64_t i = 0; i < count; ++i) values[i] = value_at(*this, values[i]);
}

std::vector<GateFunction> gate_functions(const Call& call, std::span<const Kind> defaults,
                                         int64_t directions) {
  std::vector<GateFunction> functions(defaults.size() * directions);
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
  const auto take = [&](const char* list, size_t& next, double& parameter) {
    if (call.has(list) && next < call.get_floats(list).size()) parameter = call.get_floats(list)[next++];
  };
  for (size_t i = 0, alphas = 0, betas = 0; i < functions.size(); ++i) {
    const Definition& definition = find_definition(names[i]);
    functions[i] = definition.function;
    if (definition.parameters > 0) take("activation_alpha", alphas, functions[i].alpha);
    if (definition.parameters > 1) take("activation_beta", betas, functions[i].beta);
  }
  return functions;
}

}  // namespace tensorgraft
