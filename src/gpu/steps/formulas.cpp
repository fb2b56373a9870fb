#include "gpu/steps/formulas.h"

#include <algorithm>
#include <map>

#include "core/arrays/dtypes.h"
#include "gpu/launch.h"
#include "ops/fused/fused_activation.h"
#include "ops/registry.h"
#include "rewrite/operands.h"

namespace tensorgraft::gpu {
namespace {

using Text = std::string_view;

/// Null where the operator is not done on that kind of element. Integers wrap, so they are made unsigned.
struct Spellings {
  Text for_floats;
  Text for_integers;
  std::vector<const char*> numbers;  ///< Attributes.
};

const std::map<Text, Spellings>& spellings() {
  static const auto* const all = new std::map<Text, Spellings>{
      {"Add", {"{0} + {1}", "(unsigned long){0} + {1}"}},
      {"Sum", {"{0} + {1}", "(unsigned long){0} + {1}"}},
      {"Sub", {"{0} - {1}", "(unsigned long){0} - {1}"}},
      {"Mul", {"TIMES({0}, {1})", "(unsigned long){0} * {1}"}},
      {"Div", {"{0} / {1}"}},
      {"Pow", {"pow({0}, (float){1})"}},
      {"Max", {"larger({0}, {1})", "MAX({0}, {1})"}},
      {"Min", {"smaller({0}, {1})", "MIN({0}, {1})"}},
      {"PRelu", {"{0} < 0 ? TIMES({0}, {1}) : {0}"}},
      {"Equal", {"{0} == {1}", "{0} == {1}"}},
      {"Less", {"{0} < {1}", "{0} < {1}"}},
      {"LessOrEqual", {"{0} <= {1}", "{0} <= {1}"}},
      {"Greater", {"{0} > {1}", "{0} > {1}"}},
      {"GreaterOrEqual", {"{0} >= {1}", "{0} >= {1}"}},
      {"And", {{}, "{0} & {1}"}},
      {"Or", {{}, "{0} | {1}"}},
      {"Xor", {{}, "{0} ^ {1}"}},
      {"Not", {{}, "!{0}"}},
      {"Where", {{}, "{0} ? {1} : {2}"}},
      {"Abs", {{}, "{0} < 0 ? -(unsigned long){0} : {0}"}},
      {"Neg", {{}, "-(unsigned long){0}"}},
      {"Relu", {{}, "MAX({0}, 0)"}},
      {"Sign", {"{0} > 0 ? 1 : {0} < 0 ? -1 : {0}", "({0} > 0) - ({0} < 0)"}},
      {"IsNaN", {"{0} != {0}"}},
      {"Tan", {"tan({0})"}},
      {"Atan", {"atan({0})"}},
      {"Expm1", {"expm1({0})"}},
      {"Log1p", {"log1p({0})"}},
      {"Mish", {"{0} * tanh(apply_kSoftplus({0}, 0, 0))"}},
      {"Selu", {"{b} * apply_kElu({0}, {a}, 0)", {}, {"alpha", "gamma"}}},
      {"ThresholdedRelu", {"{0} > {a} ? {0} : 0", {}, {"alpha"}}},
  };
  return *all;
}

std::vector<size_t> given_inputs(const Node& node) {
  std::vector<size_t> inputs;
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    if (node.input(i) != nullptr) inputs.push_back(i);
  }
  return inputs;
}

std::optional<Formula> spelt(const Call& call, bool has_floats) {
  const auto found = spellings().find(call.op().type);
  // Before version 7, attributes steered the broadcasting.
  if (found == spellings().end() || (call.version() < 7 && call.input_count() > 1)) return std::nullopt;
  const Text text = has_floats ? found->second.for_floats : found->second.for_integers;
  const size_t count = text.find("{2}") != Text::npos ? 3 : text.find("{1}") != Text::npos ? 2 : 1;
  Formula formula = {std::string(text), given_inputs(call.node())};
  if (text.empty() || call.input_count() != count || formula.operands.size() != count) return std::nullopt;
  for (const char* name : found->second.numbers) formula.numbers.push_back(call.get_float(name));
  return formula;
}

Formula cast(DType from, DType to) {
  if (to == DType::kBool) return {"{0} != 0"};
  if (!is_float(from) || is_float(to)) return {"{0}"};
  return {to == DType::kInt64 ? "truncated_to_long({0})" : "truncated_to_int({0})"};
}

/// With bounds that are not constants, or of integers.
std::optional<Formula> clip(const Call& call, DType dtype) {
  const std::vector<size_t> inputs = given_inputs(call.node());
  // A bound that is left out is the type's largest number.
  if (inputs.size() == 1 || (inputs.size() == 2 && is_float(dtype) && dtype != DType::kFloat32))
    return std::nullopt;
  const bool is_real = is_float(dtype);
  const Text low = call.has_input(1) ? "{1}" : is_real ? "-0x1.fffffep127f" : "{0}";
  const Text high = !call.has_input(2)   ? (is_real ? "0x1.fffffep127f" : "MAX({0}, {1})")
                    : inputs.size() == 3 ? "{2}"
                                         : "{1}";
  return Formula{fmt::format("{{0}} < {0} ? MIN({0}, {1}) : {{0}} > {1} ? {1} : {{0}}", low, high), inputs};
}

std::optional<Formula> scaled(const Call& call) {
  const Node& node = call.node();
  const bool quantises = node.is("QuantizeLinear");
  const DType codes = (quantises ? node.output() : node.input(0))->type.dtype;
  if (call.get_int("block_size") != 0 || !is_integer(codes) || node.input(1)->type.dtype != DType::kFloat32 ||
      (quantises && call.get_int("precision") != 0))
    return std::nullopt;
  const std::string zero = call.has_input(2) ? "{2}" : "0";
  Formula formula = {"TIMES((float){0} - " + zero + ", {1})", given_inputs(node), call.get_int("axis")};
  if (!quantises) return formula;
  const int count = 1 << bits_of(codes);
  const int lowest = is_signed_integer(codes) ? -count / 2 : 0;
  formula.text = fmt::format("nearest_code({{0}} / {{1}}, {}, {}, {})", zero, lowest, lowest + count - 1);
  return formula;
}

std::optional<Formula> batch_norm(const Call& call) {
  const bool is_plain = call.version() >= 14 ? !call.get_bool("training_mode")
                                             : call.version() >= 7 && call.get_bool("spatial");
  if (!is_plain || call.output_count() != 1 || call.node().input(0)->type.rank() < 2) return std::nullopt;
  return Formula{
      "({0} - {3}) * ({1} / sqrt({4} + {a})) + {2}", {0, 1, 2, 3, 4}, 1, {}, {call.get_float("epsilon")}};
}

std::optional<Formula> checked_formula(const Call& call) {
  const Node& node = call.node();
  const DType dtype = node.input(0)->type.dtype;
  const bool has_floats = is_float(dtype);
  if (const std::optional<Activation> function = has_floats ? activation_of(node) : std::nullopt)
    return Formula{.text = "{f}({0})", .function = *function};
  if (node.is("Cast")) return cast(dtype, node.output()->type.dtype);
  if (node.is("Clip")) return clip(call, dtype);
  if (node.is("QuantizeLinear") || node.is("DequantizeLinear")) return scaled(call);
  if (node.is("BatchNormalization")) return has_floats ? batch_norm(call) : std::nullopt;
  // The reference kernels report arithmetic on bools, and a division by zero.
  const bool is_logic = node.output()->type.dtype == DType::kBool && dtype == DType::kBool;
  if (dtype == DType::kBool && !node.is("Where") &&
      !(is_logic &&
        (node.is("And") || node.is("Or") || node.is("Xor") || node.is("Not") || node.is("Equal"))))
    return std::nullopt;
  if (const std::optional<Ints> divisors =
          node.is("Div") && !has_floats ? ints_of(node.input(1)) : std::nullopt;
      divisors && call.version() >= 7 &&
      std::all_of(divisors->begin(), divisors->end(), [](int64_t d) { return d > 0; }))
    return Formula{"{0} / {1}", {0, 1}};
  // A float would round a large whole exponent, and with it the result's sign.
  if (node.is("Pow") && !is_float(node.input(1)->type.dtype)) return std::nullopt;
  return spelt(call, has_floats);
}

}  // namespace

std::optional<Formula> formula_of(const Node& node) {
  const auto suits = [](const Value* value) {
    return value == nullptr || (value->type.is_tensor() && is_computable(value->type.dtype));
  };
  if (!node.op.domain.empty() || node.input(0) == nullptr || node.output() == nullptr ||
      !suits(node.output()) || !std::all_of(node.inputs().begin(), node.inputs().end(), suits) ||
      find_op(node) == nullptr)
    return std::nullopt;
  try {
    const Call call(node);
    check_signature(call);
    return checked_formula(call);
  } catch (const Error&) {
    // A malformed node is left to its reference kernel, which says what is wrong if it ever runs.
    return std::nullopt;
  }
}

}  // namespace tensorgraft::gpu
