// Elementwise operators and matrix products.

#include <algorithm>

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

constexpr std::pair<const char*, const char*> kOtherName[] = {{"AddV2", "Add"},
                                                              {"GreaterEqual", "GreaterOrEqual"},
                                                              {"Inv", "Reciprocal"},
                                                              {"IsNan", "IsNaN"},
                                                              {"LessEqual", "LessOrEqual"},
                                                              {"LogicalAnd", "And"},
                                                              {"LogicalNot", "Not"},
                                                              {"LogicalOr", "Or"},
                                                              {"Maximum", "Max"},
                                                              {"Minimum", "Min"},
                                                              {"RealDiv", "Div"},
                                                              {"Rint", "Round"},
                                                              {"SelectV2", "Where"}};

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

Results div_no_nan(Translation& t) {
  Value* zero = t.scalar(0, t.input(1));
  return t("Where", {t("Equal", {t.input(1), zero}), zero, t("Div", t.inputs())});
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
  translators["DivNoNan"] = div_no_nan;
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
  translators["Einsum"] = [](Translation& t) {
    return t("Einsum", t.inputs(), {{"equation", std::string(t.node().get_string("equation"))}});
  };
}

}  // namespace tensorgraft::tensorflow
