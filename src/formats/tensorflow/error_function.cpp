// Erfc, which ONNX lacks, and the GELU that TensorFlow writes with it. 1 - Erf would lose the tail.

#include <cmath>
#include <numbers>

#include "core/arrays/convert.h"
#include "core/arrays/dtypes.h"
#include "formats/tensorflow/layout.h"

namespace tensorgraft::tensorflow {
namespace {

/// From here on, erfc is 0 in float64.
constexpr double kLargest = 28;
/// (x - kCentre) / (x + kCentre) brings [0, infinity) into [-1, 1), where the curve below is nearly flat.
constexpr double kCentre = 4;

/// The polynomial in that ratio, lowest power first, that meets erfc(x) exp(x^2) (x + kCentre) at Chebyshev's
/// points. It is found by divided differences.
std::vector<long double> fit_scaled_tail(int terms) {
  constexpr long double kEnd = (kLargest - kCentre) / (kLargest + kCentre);
  std::vector<long double> points(terms);
  std::vector<long double> differences(terms);
  for (int i = 0; i < terms; ++i) {
    points[i] =
        (kEnd - 1) / 2 + (kEnd + 1) / 2 * std::cos(std::numbers::pi_v<long double> * (i + 0.5L) / terms);
    const long double x = kCentre * (1 + points[i]) / (1 - points[i]);
    differences[i] = std::erfc(x) * std::exp(x * x) * (x + kCentre);
  }
  for (int order = 1; order < terms; ++order) {
    for (int i = terms - 1; i >= order; --i)
      differences[i] = (differences[i] - differences[i - 1]) / (points[i] - points[i - order]);
  }
  std::vector<long double> powers(terms);
  for (int i = terms - 1; i >= 0; --i) {
    for (int power = terms - 1; power > 0; --power)
      powers[power] = powers[power - 1] - points[i] * powers[power];
    powers[0] = differences[i] - points[i] * powers[0];
  }
  return powers;
}

/// In float64, where the square of a float32 is exact.
Results complementary_error(Translation& t) {
  const Untransposed moved(t, {t.input()});
  const DType dtype = t.input()->type.dtype;
  Value* x = t.cast(moved.operands()[0], DType::kFloat64);
  const auto number = [&](long double value) { return t.scalar(static_cast<double>(value), x); };
  Value* size = t("Min", {t("Abs", {x}), number(kLargest)});
  Value* sum = t("Add", {size, number(kCentre)});
  Value* ratio = t("Div", {t("Sub", {size, number(kCentre)}), sum});
  // Each term gains about two bits.
  const std::vector<long double> powers = fit_scaled_tail(dtype == DType::kFloat64 ? 24 : 13);
  Value* curve = number(powers.back());
  for (size_t power = powers.size() - 1; power-- > 0;)
    curve = t("Add", {t("Mul", {curve, ratio}), number(powers[power])});
  Value* tail = t("Mul", {t("Div", {curve, sum}), t("Exp", {t("Neg", {t("Mul", {x, x})})})});
  Value* result = t("Where", {t("Less", {x, number(0)}), t("Sub", {number(2), tail}), tail});
  return moved.restore(t.cast(result, dtype));
}

std::optional<double> number_in(const Value* value) {
  if (!value->constant() || value->type.rank() != 0 || !is_float(value->type.dtype)) return std::nullopt;
  return to_vector<double>(value->constant()->tensor())[0];
}

struct Multiple {
  Value* of;
  double factor;
};

/// What `value` is a multiple of, if a negation, or a product with a number, made it.
std::optional<Multiple> as_multiple(const Translation& t, const Value* value) {
  const Origin* origin = t.origin_of(value);
  if (origin == nullptr) return std::nullopt;
  const Values& inputs = origin->inputs;
  if (origin->op == "Neg") return Multiple{inputs[0], -1};
  if (inputs.size() != 2 || (origin->op != "Mul" && origin->op != "RealDiv")) return std::nullopt;
  if (const std::optional<double> factor = number_in(inputs[1]))
    return Multiple{inputs[0], origin->op == "Mul" ? *factor : 1 / *factor};
  const std::optional<double> factor = number_in(inputs[0]);
  return factor && origin->op == "Mul" ? std::optional(Multiple{inputs[1], *factor}) : std::nullopt;
}

/// x, if the two values are x / 2 and erfc(-x / sqrt(2)).
Value* gelu_input(const Translation& t, const Value* half, const Value* gate) {
  const Origin* origin = t.origin_of(gate);
  if (origin == nullptr || origin->op != "Erfc") return nullptr;
  const std::optional<Multiple> x = as_multiple(t, half);
  const std::optional<Multiple> outer = as_multiple(t, origin->inputs[0]);
  if (!x || x->factor != 0.5 || !outer) return nullptr;
  const std::optional<Multiple> inner = outer->of == x->of ? Multiple{x->of, 1} : as_multiple(t, outer->of);
  if (!inner || inner->of != x->of) return nullptr;
  // The constant has been rounded to its type.
  const double tolerance = bits_of(half->type.dtype) == 64   ? 1e-15
                           : bits_of(half->type.dtype) == 32 ? 1e-7
                                                             : 2e-4;
  return std::abs(outer->factor * inner->factor * std::numbers::sqrt2 + 1) <= tolerance ? x->of : nullptr;
}

Results multiply(Translation& t) {
  for (const size_t side : {0, 1}) {
    if (Value* x = gelu_input(t, t.input(side), t.input(1 - side))) return elementwise(t, "Gelu", {x});
  }
  return elementwise(t, "Mul", t.inputs());
}

}  // namespace

void add_error_function(Translators& translators) {
  translators["Erfc"] = complementary_error;
  translators["Mul"] = multiply;
}

}  // namespace tensorgraft::tensorflow
