// Elementwise operators and matrix products.

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/arrays/dtypes.h"
#include "core/fail.h"
#include "formats/tensorflow/layout.h"
#include "ops/onnx/movement/axes.h"

namespace tensorgraft::tensorflow {
namespace {

constexpr const char* kSameName[] = {
    "Abs",        "Acos",      "Acosh",      "Add",      "Asin",    "Asinh", "Atan",    "Atanh",
    "BitwiseAnd", "BitwiseOr", "BitwiseXor", "Ceil",     "Cos",     "Cosh",  "Div",     "Elu",
    "Equal",      "Erf",       "Exp",        "Floor",    "Greater", "IsInf", "Less",    "Log",
    "Neg",        "Pow",       "Reciprocal", "Relu",     "Round",   "Selu",  "Sigmoid", "Sign",
    "Sin",        "Sinh",      "Softplus",   "Softsign", "Sqrt",    "Sub",   "Tan",     "Tanh"};

constexpr std::pair<const char*, const char*> kOtherName[] = {
    {"AddV2", "Add"},      {"GreaterEqual", "GreaterOrEqual"},
    {"Inv", "Reciprocal"}, {"Invert", "BitwiseNot"},
    {"IsNan", "IsNaN"},    {"LessEqual", "LessOrEqual"},
    {"LogicalAnd", "And"}, {"LogicalNot", "Not"},
    {"LogicalOr", "Or"},   {"Maximum", "Max"},
    {"Minimum", "Min"},    {"RealDiv", "Div"},
    {"Rint", "Round"},     {"SelectV2", "Where"}};

Value* square(Translation& t, Value* x) { return elementwise(t, "Mul", {x, x}); }
Value* unequal(Translation& t, Value* a, Value* b) {
  return elementwise(t, "Not", {elementwise(t, "Equal", {a, b})});
}

Results relu6(Translation& t) {
  return elementwise(t, "Clip", {t.input(), t.scalar(0, t.input()), t.scalar(6, t.input())});
}

Results add_n(Translation& t) {
  Value* sum = t.input(0);
  for (size_t i = 1; i < t.inputs().size(); ++i) sum = elementwise(t, "Add", {sum, t.input(i)});
  return sum;
}

Results bias_add(Translation& t) {
  Value* bias = t.input(1);
  if (t.node().get_string("data_format", "NHWC") == "NCHW") bias = t.along(bias, 1, t.input());
  return elementwise(t, "Add", {t.input(), bias});
}

Results cast(Translation& t) {
  const DType to = t.node().get_type("DstT");
  if (t.input()->type.dtype == to) return t.input();
  if (t.node().get_bool("Truncate")) fail(ErrorKind::kUnsupported, "Truncate=True is not supported");
  return elementwise(t, "Cast", {t.input()}, {{"to", to}});
}

bool holds_sizes(const Value* value) {
  const std::optional<Dims> contents = contents_of(value);
  return contents && std::all_of(contents->begin(), contents->end(),
                                 [](const Dim& dim) { return dim.is_non_negative(); });
}

Results floor_div(Translation& t) {
  Value* x = t.input(0);
  Value* y = t.input(1);
  Value* quotient = t("Div", {x, y});
  if (is_float(x->type.dtype)) return t("Floor", {quotient});
  if (holds_sizes(x) && holds_sizes(y)) return quotient;
  // Div rounds towards zero. It has rounded up just where its remainder is not Mod's.
  Value* rounded_up = unequal(t, t("Sub", {x, t("Mul", {quotient, y})}), t("Mod", {x, y}));
  return t("Sub", {quotient, t.cast(rounded_up, x->type.dtype)});
}

Results floor_mod(Translation& t) {
  Value* x = t.input(0);
  Value* y = t.input(1);
  if (!is_float(x->type.dtype)) return t("Mod", {x, y});
  Value* zero = t.scalar(0, x);
  Value* rest = t("Mod", {x, y}, {{"fmod", 1}});
  Value* signs_differ = t("Xor", {t("Less", {rest, zero}), t("Less", {y, zero})});
  return t("Where", {t("And", {signs_differ, unequal(t, rest, zero)}), t("Add", {rest, y}), rest});
}

/// `result`, but 0 wherever an input is, whatever that would make of it.
Value* zero_with_input(Translation& t, size_t input, Value* result) {
  Value* zero = t.scalar(0, result);
  return t("Where", {t("Equal", {t.input(input), zero}), zero, result});
}

// Near 0, these two use identities in which nothing cancels.
Value* exp_minus_one(Translation& t, Value* x) {
  Value* half = t("Mul", {x, t.scalar(0.5, x)});
  Value* near = t("Mul", {t("Mul", {t("Sinh", {half}), t("Exp", {half})}), t.scalar(2, x)});
  return t("Where",
           {t("Less", {t("Abs", {x}), t.scalar(1, x)}), near, t("Sub", {t("Exp", {x}), t.scalar(1, x)})});
}

Value* log_one_plus(Translation& t, Value* x) {
  Value* near = t("Mul", {t("Atanh", {t("Div", {x, t("Add", {x, t.scalar(2, x)})})}), t.scalar(2, x)});
  return t("Where",
           {t("Less", {t("Abs", {x}), t.scalar(0.5, x)}), near, t("Log", {t("Add", {x, t.scalar(1, x)})})});
}

/// The angle is found in the first quadrant and then mirrored. The reciprocal shows the sign of a zero.
Results arc_tangent(Translation& t) {
  const auto number = [&](double value) { return t.scalar(value, t.input()); };
  const auto is_negative = [&](Value* x) {
    return t("Less", {t("Add", {x, t("Reciprocal", {x})}), number(0)});
  };
  Value* rise = t("Abs", {t.input(0)});
  Value* run = t("Abs", {t.input(1)});
  // Two zeros count as a slope of 0, and two infinities as one of 1.
  Value* slope = t("Where", {t("Equal", {rise, run}), t("Sign", {rise}), t("Div", {rise, run})});
  Value* angle = t("Atan", {slope});
  angle = t("Where", {is_negative(t.input(1)), t("Sub", {number(std::numbers::pi), angle}), angle});
  return t("Where", {is_negative(t.input(0)), t("Neg", {angle}), angle});
}

Results truncate_div(Translation& t) {
  Value* quotient = t("Div", t.inputs());
  if (!is_float(quotient->type.dtype)) return quotient;
  return t("Where",
           {t("Less", {quotient, t.scalar(0, quotient)}), t("Ceil", {quotient}), t("Floor", {quotient})});
}

/// Unlike SelectV2, a list of conditions picks whole rows.
Results select(Translation& t) {
  Value* condition = t.input(0);
  if (rank_of(condition) == 1) condition = t.along(condition, 0, t.input(1));
  return t("Where", {condition, t.input(1), t.input(2)});
}

Value* matrix_operand(Translation& t, size_t index, std::string_view transposing) {
  Value* operand = t.input(index);
  if (operand->type.shape && operand->type.rank() < 2) fail("{} is not a matrix", operand->type.text());
  if (!t.node().get_bool(transposing)) return operand;
  if (!is_float(operand->type.dtype) && !is_integer(operand->type.dtype)) {
    fail(ErrorKind::kUnsupported, "products of {} are not supported", name_of(operand->type.dtype));
  }
  Ints order = first_axes(t.node().op == "MatMul" ? 2 : rank_of(operand));
  std::swap(order.end()[-1], order.end()[-2]);
  return t.transpose(operand, order);
}

Results matmul(Translation& t) {
  return t("MatMul", {matrix_operand(t, 0, "transpose_a"), matrix_operand(t, 1, "transpose_b")});
}

Results batch_matmul(Translation& t) {
  return t("MatMul", {matrix_operand(t, 0, "adj_x"), matrix_operand(t, 1, "adj_y")});
}

}  // namespace

void add_arithmetic(Translators& translators) {
  const auto as = [](const char* type) {
    return [type](Translation& t) { return elementwise(t, type, t.inputs()); };
  };
  for (const char* name : kSameName) translators[name] = as(name);
  for (const auto& [name, type] : kOtherName) translators[name] = as(type);
  translators["AddN"] = add_n;
  for (const char* name : {"BiasAdd", "BiasAddV1"}) translators[name] = bias_add;
  translators["Cast"] = cast;
  translators["Atan2"] = arc_tangent;
  translators["ClipByValue"] = [](Translation& t) {
    return elementwise(t, "Max", {elementwise(t, "Min", {t.input(), t.input(2)}), t.input(1)});
  };
  translators["DivNoNan"] = [](Translation& t) { return zero_with_input(t, 1, t("Div", t.inputs())); };
  translators["MulNoNan"] = [](Translation& t) { return zero_with_input(t, 1, t("Mul", t.inputs())); };
  translators["Xdivy"] = [](Translation& t) { return zero_with_input(t, 0, t("Div", t.inputs())); };
  translators["Xlogy"] = [](Translation& t) {
    return zero_with_input(t, 0, t("Mul", {t.input(), t("Log", {t.input(1)})}));
  };
  translators["Xlog1py"] = [](Translation& t) {
    return zero_with_input(t, 0, t("Mul", {t.input(), log_one_plus(t, t.input(1))}));
  };
  translators["Expm1"] = [](Translation& t) { return exp_minus_one(t, t.input()); };
  translators["Log1p"] = [](Translation& t) { return log_one_plus(t, t.input()); };
  translators["IsFinite"] = [](Translation& t) {
    return t("Less", {t("Abs", t.inputs()), t.scalar(HUGE_VAL, t.input())});
  };
  translators["TruncateDiv"] = truncate_div;
  for (const char* name : {"Mod", "TruncateMod"})
    translators[name] = [](Translation& t) { return t("Mod", t.inputs(), {{"fmod", 1}}); };
  translators["FloorDiv"] = floor_div;
  translators["FloorMod"] = floor_mod;
  translators["LeakyRelu"] = [](Translation& t) {
    return elementwise(t, "LeakyRelu", t.inputs(), {{"alpha", t.node().get_float("alpha", 0.2F)}});
  };
  translators["NotEqual"] = [](Translation& t) { return unequal(t, t.input(0), t.input(1)); };
  translators["Relu6"] = relu6;
  translators["Rsqrt"] = [](Translation& t) {
    return elementwise(t, "Reciprocal", {elementwise(t, "Sqrt", t.inputs())});
  };
  translators["Select"] = select;
  translators["Square"] = [](Translation& t) { return square(t, t.input()); };
  translators["SquaredDifference"] = [](Translation& t) {
    return square(t, elementwise(t, "Sub", t.inputs()));
  };

  translators["MatMul"] = matmul;
  for (const char* name : {"BatchMatMul", "BatchMatMulV2"}) translators[name] = batch_matmul;
  translators["BatchMatMulV3"] = [](Translation& t) {
    const DType dtype = t.node().get_type("Tout");
    return t("MatMul",
             {t.cast(matrix_operand(t, 0, "adj_x"), dtype), t.cast(matrix_operand(t, 1, "adj_y"), dtype)});
  };
  translators["Einsum"] = [](Translation& t) {
    return t("Einsum", t.inputs(), {{"equation", std::string(t.node().get_string("equation"))}});
  };
}

}  // namespace tensorgraft::tensorflow
