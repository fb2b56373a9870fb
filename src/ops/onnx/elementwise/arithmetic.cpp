// Arithmetic on two or more broadcast inputs. Integers wrap.

#include <array>
#include <cmath>

#include "core/threads/watch.h"
#include "ops/onnx/elementwise/elementwise.h"
#include "ops/registry.h"
#include "ops/size_assumptions.h"
#include "ops/tracking.h"

namespace tensorgraft {
namespace {

constexpr auto kAdd = []<class T>(T a, T b) { return static_cast<T>(Wrapping<T>(a) + Wrapping<T>(b)); };
constexpr auto kSubtract = []<class T>(T a, T b) { return static_cast<T>(Wrapping<T>(a) - Wrapping<T>(b)); };
constexpr auto kMultiply = []<class T>(T a, T b) { return static_cast<T>(Wrapping<T>(a) * Wrapping<T>(b)); };
constexpr auto kLarger = [](auto a, auto b) { return larger_or_nan(a, b); };
constexpr auto kSmaller = [](auto a, auto b) { return smaller_or_nan(a, b); };

constexpr int64_t kDivisionCost = 4;

/// Whether `b` is -1, by which the hardware cannot divide the lowest integer. Throws if it is zero.
template <class T>
bool is_minus_one_divisor(T a, T b) {
  if (b == 0) fail("cannot divide the integer {} by zero", a);
  return std::is_signed_v<T> && b == static_cast<T>(-1);
}

template <class T>
T quotient(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    if (is_minus_one_divisor(a, b)) return kSubtract(T{0}, a);
  }
  return a / b;
}

/// Has the sign of `a` if `truncate`, and otherwise that of `b`.
template <class T>
T remainder_of(T a, T b, bool truncate) {
  if constexpr (std::is_integral_v<T>) {
    const T rest = is_minus_one_divisor(a, b) ? 0 : a % b;
    return truncate || rest == 0 || (rest > 0) == (b > 0) ? rest : rest + b;
  } else {
    const T rest = std::fmod(a, b);
    if (truncate) return rest;
    return rest == 0 ? std::copysign(rest, b) : (rest > 0) == (b > 0) ? rest : rest + b;
  }
}

int64_t integer_power(int64_t base, int64_t exponent) {
  if (exponent < 0 && base == 0) fail("cannot raise the integer 0 to the power {}", exponent);
  if (exponent < 0 && base != 1 && base != -1) return 0;
  int64_t result = 1;
  for (auto bits = static_cast<uint64_t>(exponent); bits != 0; bits >>= 1, base = kMultiply(base, base)) {
    if ((bits & 1) != 0) result = kMultiply(result, base);
  }
  return result;
}

/// Combines the inputs from the left, rounding to a narrow type only once, and divides by `divisor`.
void fold_inputs(KernelCall& k, DType lanes, ElementLoop combine, size_t divisor) {
  if (k.input_count() == 1) return k.set_output(0, k.input());
  Tensor output = k.allocate();
  Tensor total = output.dtype() == lanes ? output : Tensor(lanes, output.shape());
  for (size_t i = 1; i < k.input_count(); ++i) {
    const std::array pair = {i == 1 ? convert(k.input(0), lanes) : total, convert(k.input(i), lanes)};
    map_broadcast(pair, total, k.threads(), 1, combine);
  }
  if (divisor != 1) {
    with_float_type(lanes, [&]<class T>(T) {
      paced_loop(total.size(),
                 [divisor, values = total.data<T>()](int64_t i) { values[i] /= static_cast<T>(divisor); });
    });
  }
  if (output.dtype() != lanes) convert_into(total, output);
}

template <class Function>
void fold(KernelCall& k, Function function, size_t divisor = 1) {
  with_number_lanes(k.input().dtype(),
                    [&]<class T>(T) { fold_inputs(k, dtype_of<T>(), binary_loop<T>(function), divisor); });
}

void run_add(KernelCall& k) { fold(k, kAdd); }

void run_div(KernelCall& k) {
  with_number_lanes(k.input().dtype(), [&]<class T>(T) {
    map_binary<T>(k, kDivisionCost, [](T a, T b) { return quotient(a, b); });
  });
}

void run_mod(KernelCall& k) {
  const int64_t truncate = k.get_int("fmod");
  if (truncate != 0 && truncate != 1)
    fail(ErrorKind::kInvalidModel, "attribute 'fmod' must be 0 or 1 but is {}", truncate);
  with_number_lanes(k.input().dtype(), [&]<class T>(T) {
    // The remainder of floats takes a step for each power of two between them.
    const int64_t cost = std::is_integral_v<T> ? kDivisionCost : 8 * kLibraryCallCost;
    map_binary<T>(k, cost, [=](T a, T b) { return remainder_of(a, b, truncate == 1); });
  });
}

void run_pow(KernelCall& k) {
  const DType base = k.input(0).dtype();
  const DType exponent = k.input(1).dtype();
  for (const DType dtype : {base, exponent}) {
    if (!is_float(dtype) && !is_integer(dtype)) fail("expected numbers but got {}", name_of(dtype));
  }
  if (is_integer(base) && is_integer(exponent))
    return map_binary<int64_t>(k, kLibraryCallCost, integer_power);
  if (is_float(base) && k.input(1).size() == 1) {
    const double only = k.input_as<double>(1)[0];
    const auto square = [](auto x) { return x * x; };
    const auto cube = [](auto x) { return x * x * x; };
    if (only == 2) return map_floats(k, square, 1);
    if (only == 3) return map_floats(k, cube, 1);
  }
  const auto power = [](auto a, auto b) { return std::pow(a, b); };
  const auto fits_float = [](DType dtype) { return dtype == DType::kFloat32 || bits_of(dtype) <= 16; };
  fits_float(base) && fits_float(exponent) ? map_binary<float>(k, kLibraryCallCost, power)
                                           : map_binary<double>(k, kLibraryCallCost, power);
}

void track_fold(Inference& in, Dim (*combine)(const Dim&, const Dim&)) {
  track_elementwise(in, [&](const Dims& x) {
    Dim total = x[0];
    for (size_t i = 1; i < x.size(); ++i) total = combine(total, x[i]);
    return total;
  });
}

void track_add(Inference& in) {
  track_fold(in, [](const Dim& a, const Dim& b) { return a + b; });
}

void track_sub(Inference& in) {
  track_fold(in, [](const Dim& a, const Dim& b) { return a - b; });
}

/// A product of sizes fits, but a large factor or an element of a tensor is the mark of a hash, which is
/// meant to wrap.
void track_mul(Inference& in) {
  const int64_t most = in.dtype(0) == DType::kInt64 ? INT32_MAX : INT16_MAX;
  const auto may_wrap = [&](const Dim& x) {
    return x.is_constant() ? x.value() > most || x.value() < -most : depends_on_elements(x);
  };
  track_elementwise(in, [&](const Dims& x) {
    const Dim result = x[0] * x[1];
    const bool is_safe =
        result.is_constant() || x[0] == 1 || x[1] == 1 || !(may_wrap(x[0]) || may_wrap(x[1]));
    return is_safe ? result : Dim::unknown_integer();
  });
}

/// Dividing by zero is an error, which must not be folded away.
bool is_divisor(const Dim& x) { return x.is_constant() ? x != 0 : assume_within(x, 1, INT64_MAX); }

Dim truncated_div(const Dim& a, const Dim& b) {
  if (!is_divisor(b)) return Dim::unknown_integer();
  if (a.is_constant() && b.is_constant()) return quotient(a.value(), b.value());
  if (a.is_non_negative() && b.is_non_negative()) return floor_div(a, b);
  return exact_div(a, b).value_or(Dim::unknown_integer());
}

void track_mod(Inference& in) {
  const bool truncate = in.get_bool("fmod");
  track_elementwise(in, [&](const Dims& x) {
    if (!is_divisor(x[1])) return Dim::unknown_integer();
    return x[0] - x[1] * (truncate ? truncated_div(x[0], x[1]) : floor_div(x[0], x[1]));
  });
}

Op variadic_op(std::string_view type, void (*reference)(KernelCall&)) {
  return binary_op(type, 1, reference).inputs(1, Op::kAny).traits(kCommutative);
}

}  // namespace

void add_arithmetic(Registry& registry) {
  registry.add(binary_op("Add", 1, run_add).traits(kCommutative).track(track_add));
  registry.add(binary_op("Sub", 1, [](KernelCall& k) { fold(k, kSubtract); }).track(track_sub));
  registry.add(
      binary_op("Mul", 1, [](KernelCall& k) { fold(k, kMultiply); }).traits(kCommutative).track(track_mul));
  registry.add(binary_op("Div", 1, run_div).track([](Inference& in) { track_fold(in, truncated_div); }));
  registry.add(binary_op("Mod", 10, run_mod).attribute("fmod", 0).track(track_mod));
  registry.add(binary_op("Pow", 1, run_pow).infer([](Inference& in) {
    infer_broadcast_output(in, in.type(0).dtype);
  }));
  registry.add(variadic_op("Sum", run_add).track(track_add));
  registry.add(variadic_op("Mean", [](KernelCall& k) { fold(k, kAdd, k.input_count()); }));
  registry.add(variadic_op("Max", [](KernelCall& k) { fold(k, kLarger); }).track([](Inference& in) {
    track_fold(in, max);
  }));
  registry.add(variadic_op("Min", [](KernelCall& k) { fold(k, kSmaller); }).track([](Inference& in) {
    track_fold(in, min);
  }));
}

}  // namespace tensorgraft
