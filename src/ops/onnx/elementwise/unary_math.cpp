// Functions of one number: signs, rounding, powers, logarithms, trigonometry, and tests for special values.

#include <cmath>

#include "ops/onnx/elementwise/elementwise.h"
#include "ops/registry.h"
#include "ops/tracking.h"

namespace tensorgraft {
namespace {

template <class T>
T negated(T x) {
  return static_cast<T>(-static_cast<Wrapping<T>>(x));
}

template <class T>
T magnitude(T x) {
  if constexpr (std::is_floating_point_v<T>) return std::abs(x);
  return x > 0 ? x : negated(x);
}

void run_sign(KernelCall& k) {
  map_numbers(k, []<class T>(T x) {
    return x > 0 ? T{1} : x == 0 ? T{0} : std::isnan(x) ? x : static_cast<T>(-1);
  });
}

void run_erf(KernelCall& k) {
  const auto erf = [](auto x) { return std::erf(x); };
  is_integer(k.input().dtype()) ? map_unary<double>(k, kLibraryCallCost, erf) : map_floats(k, erf);
}

void run_is_inf(KernelCall& k) {
  const bool positive = k.get_bool("detect_positive");
  const bool negative = k.get_bool("detect_negative");
  map_floats(
      k, [=](auto x) -> bool { return (positive & (x == INFINITY)) | (negative & (x == -INFINITY)); }, 1);
}

void infer_predicate(Inference& in) { infer_broadcast_output(in, DType::kBool); }

void track_neg(Inference& in) {
  track_elementwise(in, [](const Dims& x) { return x[0] * -1; });
}

void track_abs(Inference& in) {
  track_elementwise(in, [](const Dims& x) { return max(x[0], x[0] * -1); });
}

}  // namespace

// The functions of <cmath> are overloaded, so only a macro can name one for both float and double.
#define TENSORGRAFT_MATH(function) \
  [](KernelCall& k) { map_floats(k, [](auto x) { return std::function(x); }); }

void add_unary_math(Registry& registry) {
  registry.add(unary_op("Abs", 1, [](KernelCall& k) {
                 map_numbers(k, [](auto x) { return magnitude(x); });
               }).track(track_abs));
  registry.add(unary_op("Neg", 1, [](KernelCall& k) {
                 map_numbers(k, [](auto x) { return negated(x); });
               }).track(track_neg));
  registry.add(unary_op("Sign", 9, run_sign));
  registry.add(unary_op("Reciprocal", 1, [](KernelCall& k) {
    map_floats(
        k, [](auto x) { return 1 / x; }, 2);
  }));
  registry.add(unary_op("Erf", 9, run_erf));
  registry.add(unary_op("Ceil", 1, TENSORGRAFT_MATH(ceil)));
  registry.add(unary_op("Floor", 1, TENSORGRAFT_MATH(floor)));
  registry.add(unary_op("Round", 11, TENSORGRAFT_MATH(rint)));
  registry.add(unary_op("Sqrt", 1, TENSORGRAFT_MATH(sqrt)));
  registry.add(unary_op("Exp", 1, TENSORGRAFT_MATH(exp)));
  registry.add(unary_op("Expm1", 29, TENSORGRAFT_MATH(expm1)));
  registry.add(unary_op("Log", 1, TENSORGRAFT_MATH(log)));
  registry.add(unary_op("Log1p", 29, TENSORGRAFT_MATH(log1p)));
  registry.add(unary_op("Sin", 7, TENSORGRAFT_MATH(sin)));
  registry.add(unary_op("Cos", 7, TENSORGRAFT_MATH(cos)));
  registry.add(unary_op("Tan", 7, TENSORGRAFT_MATH(tan)));
  registry.add(unary_op("Asin", 7, TENSORGRAFT_MATH(asin)));
  registry.add(unary_op("Acos", 7, TENSORGRAFT_MATH(acos)));
  registry.add(unary_op("Atan", 7, TENSORGRAFT_MATH(atan)));
  registry.add(unary_op("Sinh", 9, TENSORGRAFT_MATH(sinh)));
  registry.add(unary_op("Cosh", 9, TENSORGRAFT_MATH(cosh)));
  registry.add(unary_op("Tanh", 1, TENSORGRAFT_MATH(tanh)));
  registry.add(unary_op("Asinh", 9, TENSORGRAFT_MATH(asinh)));
  registry.add(unary_op("Acosh", 9, TENSORGRAFT_MATH(acosh)));
  registry.add(unary_op("Atanh", 9, TENSORGRAFT_MATH(atanh)));
  registry.add(unary_op("IsNaN", 9, [](KernelCall& k) {
                 map_floats(
                     k, [](auto x) { return std::isnan(x); }, 1);
               }).infer(infer_predicate));
  registry.add(unary_op("IsInf", 10, run_is_inf)
                   .attribute("detect_negative", 1)
                   .attribute("detect_positive", 1)
                   .infer(infer_predicate));
}

#undef TENSORGRAFT_MATH

}  // namespace tensorgraft
