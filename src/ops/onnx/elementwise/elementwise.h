#pragma once

#include <cmath>

#include "core/arrays/vector_loop.h"
#include "ops/inference.h"
#include "ops/kernel.h"

namespace tensorgraft {

/// Gives the output `dtype` and the shape to which all the inputs broadcast.
void infer_broadcast_output(Inference& in, DType dtype);

/// The `infer` of an operator whose inputs and output have one element type.
void infer_broadcast_same_type(Inference& in);

/// Gets `count` contiguous elements of each input, and writes as many. It may write over an input.
using ElementLoop = FunctionRef<void(const std::byte* const* inputs, std::byte* output, int64_t count)>;

/// Runs `loop` over up to three inputs, broadcast to the shape of `output`. `cost` is as for
/// `Threads::for_ranges`.
void map_broadcast(std::span<const Tensor> inputs, Tensor& output, const Threads& threads, int64_t cost,
                   ElementLoop loop);

/// Runs `loop` over all the node's inputs as `operand`s, and converts its `result`s to the output's type.
void map_inputs(KernelCall& k, DType operand, DType result, int64_t cost, ElementLoop loop);

/// Calls `body(T{})` with the narrowest of int32_t, int64_t and uint64_t that holds every value of `dtype`.
template <class Body>
void with_integer_lanes(DType dtype, Body body) {
  if (!is_integer(dtype) && dtype != DType::kBool) fail("expected integers but got {}", name_of(dtype));
  if (dtype == DType::kUInt64) return body(uint64_t{});
  dtype == DType::kInt64 || dtype == DType::kUInt32 ? body(int64_t{}) : body(int32_t{});
}

/// As `with_integer_lanes`, or `with_float_type` for floats.
template <class Body>
void with_number_lanes(DType dtype, Body body) {
  if (is_float(dtype)) return with_float_type(dtype, body);
  if (!is_integer(dtype) && dtype != DType::kBool) fail("expected numbers but got {}", name_of(dtype));
  with_integer_lanes(dtype, body);
}

/// The type in which arithmetic on `T`s wraps rather than overflows.
template <class T>
using Wrapping =
    typename std::conditional_t<std::is_integral_v<T>, std::make_unsigned<T>, std::type_identity<T>>::type;

/// The larger and the smaller of two numbers; NaN if either is.
template <class T>
T larger_or_nan(T a, T b) {
  return static_cast<bool>((a < b) | std::isnan(b)) ? b : a;
}
template <class T>
T smaller_or_nan(T a, T b) {
  return static_cast<bool>((b < a) | std::isnan(b)) ? b : a;
}

/// The loop that applies `function` to pairs of `T`s.
template <class T, class Function>
auto binary_loop(Function function) {
  return [function](const std::byte* const* inputs, std::byte* output, int64_t count) {
    const auto* a = reinterpret_cast<const T*>(inputs[0]);
    const auto* b = reinterpret_cast<const T*>(inputs[1]);
    auto* out = reinterpret_cast<decltype(function(*a, *b))*>(output);
    vector_loop(count, [=](int64_t i) { out[i] = function(a[i], b[i]); });
  };
}

/// Computes the output as `function` of the two inputs, read as `T`s.
template <class T, class Function>
void map_binary(KernelCall& k, int64_t cost, Function function) {
  map_inputs(k, dtype_of<T>(), dtype_of<std::invoke_result_t<Function, T, T>>(), cost,
             binary_loop<T>(function));
}

/// As `map_inputs`, for the first input alone.
void map_first_input(KernelCall& k, DType operand, DType result, int64_t cost, ElementLoop loop);

/// Computes the output as `function` of the first input, read as `T`s.
template <class T, class Function>
void map_unary(KernelCall& k, int64_t cost, Function function) {
  using Result = std::invoke_result_t<Function, T>;
  map_first_input(k, dtype_of<T>(), dtype_of<Result>(), cost,
                  [function](const std::byte* const* inputs, std::byte* output, int64_t count) {
                    const auto* in = reinterpret_cast<const T*>(inputs[0]);
                    auto* out = reinterpret_cast<Result*>(output);
                    vector_loop(count, [=](int64_t i) { out[i] = function(in[i]); });
                  });
}

/// The cost of an element for which the maths library is called.
inline constexpr int64_t kLibraryCallCost = 16;

/// `map_unary` for a function of floats that takes float and double alike.
template <class Function>
void map_floats(KernelCall& k, Function function, int64_t cost = kLibraryCallCost) {
  with_float_type(k.input().dtype(), [&]<class T>(T) { map_unary<T>(k, cost, function); });
}

/// `map_unary` for a cheap function of any number.
template <class Function>
void map_numbers(KernelCall& k, Function function) {
  with_number_lanes(k.input().dtype(), [&]<class T>(T) { map_unary<T>(k, 1, function); });
}

/// The record of an elementwise operator whose output has the type and shape of its one input.
Op unary_op(std::string_view type, int since, void (*reference)(KernelCall&));

/// The record of an elementwise operator with two inputs of the output's type.
Op binary_op(std::string_view type, int since, void (*reference)(KernelCall&));

}  // namespace tensorgraft
