// Comparisons, operators on bools and on bits, and Where.

#include <cstring>

#include "ops/inference.h"
#include "ops/input_checks.h"
#include "ops/onnx/elementwise/elementwise.h"
#include "ops/onnx/movement/element_moves.h"
#include "ops/registry.h"
#include "ops/tracking.h"

namespace tensorgraft {
namespace {

constexpr auto kAnd = []<class T>(T a, T b) { return static_cast<T>(a & b); };
constexpr auto kOr = []<class T>(T a, T b) { return static_cast<T>(a | b); };
constexpr auto kXor = []<class T>(T a, T b) { return static_cast<T>(a ^ b); };

void infer_comparison(Inference& in) {
  shared_dtype(in);
  infer_broadcast_output(in, DType::kBool);
}

template <class Function>
void compare(KernelCall& k, Function function) {
  with_number_lanes(k.input().dtype(), [&]<class T>(T) { map_binary<T>(k, 1, function); });
}

void run_equal(KernelCall& k) {
  const auto equal = [](const auto& a, const auto& b) { return a == b; };
  k.input().dtype() == DType::kString ? map_binary<std::string>(k, 8, equal) : compare(k, equal);
}

/// Whether a + gap <= b, as 1, 0 or an unknown.
Dim is_below(const Dim& a, const Dim& b, int64_t gap) {
  if ((b - a - gap).is_non_negative()) return 1;
  return (a - b + (gap - 1)).is_non_negative() ? Dim(0) : Dim::unknown();
}

/// Tracks whether input `kLower` is below the other by `kGap` or more.
template <size_t kLower, int64_t kGap>
void track_order(Inference& in) {
  track_elementwise(in, [](const Dims& x) { return is_below(x[kLower], x[1 - kLower], kGap); });
}

void track_equal(Inference& in) {
  track_elementwise(in, [](const Dims& x) {
    return x[0] == x[1] ? Dim(1) : differ(x[0], x[1]) ? Dim(0) : Dim::unknown();
  });
}

void infer_logical(Inference& in) {
  for (size_t i = 0; i < in.input_count(); ++i) expect_dtype_of(in, i, DType::kBool);
  infer_broadcast_output(in, DType::kBool);
}

/// Bools are combined as bytes, since compilers do not vectorise loads of `bool`.
template <class Function>
void map_bools(KernelCall& k, Function function) {
  map_inputs(k, DType::kBool, DType::kBool, 1, binary_loop<uint8_t>(function));
}

void run_not(KernelCall& k) {
  map_inputs(k, DType::kBool, DType::kBool, 1,
             [](const std::byte* const* inputs, std::byte* out, int64_t count) {
               vector_loop(count, [out, in = inputs[0]](int64_t i) { out[i] = in[i] ^ std::byte{1}; });
             });
}

void track_not(Inference& in) {
  track_elementwise(in, [](const Dims& x) { return 1 - x[0]; });
}

void track_and(Inference& in) {
  track_elementwise(in, [](const Dims& x) { return x[0] * x[1]; });
}

void track_or(Inference& in) {
  track_elementwise(in, [](const Dims& x) { return x[0] + x[1] - x[0] * x[1]; });
}

template <class Function>
void map_bits(KernelCall& k, Function function) {
  with_integer_lanes(k.input().dtype(), [&]<class T>(T) { map_binary<T>(k, 1, function); });
}

void run_bitwise_not(KernelCall& k) {
  with_integer_lanes(k.input().dtype(), [&]<class T>(T) { map_unary<T>(k, 1, [](T x) { return ~x; }); });
}

void run_bit_shift(KernelCall& k) {
  const bool left = choice_attribute(k, "direction", {"LEFT", "RIGHT"}) == 0;
  const auto width = static_cast<uint64_t>(bits_of(k.input().dtype()));
  map_bits(k, [=]<class T>(T x, T amount) -> T {
    if (static_cast<uint64_t>(amount) >= width) return !left && x != 0 && !(x > 0) ? static_cast<T>(-1) : 0;
    return left ? static_cast<T>(Wrapping<T>(x) << amount) : x >> amount;
  });
}

void infer_where(Inference& in) {
  expect_dtype_of(in, 0, DType::kBool);
  infer_broadcast_output(in, shared_dtype(in, 1));
}

/// Selects with a mask: a branch would be mispredicted, and would keep the loop from being vectorised.
template <class Word>
void select_words(const std::byte* const* inputs, std::byte* out, int64_t count) {
  vector_loop(count, [out, condition = inputs[0], first = inputs[1], second = inputs[2]](int64_t i) {
    Word a;
    Word b;
    std::memcpy(&a, first + i * sizeof(Word), sizeof(Word));
    std::memcpy(&b, second + i * sizeof(Word), sizeof(Word));
    const auto mask = static_cast<Word>(Word{0} - static_cast<Word>(condition[i]));
    const auto chosen = static_cast<Word>(b ^ ((a ^ b) & mask));
    std::memcpy(out + i * sizeof(Word), &chosen, sizeof(Word));
  });
}

template <class T>
void select(const std::byte* const* inputs, std::byte* out, int64_t count) {
  if constexpr (sizeof(T) == 1) return select_words<uint8_t>(inputs, out, count);
  if constexpr (sizeof(T) == 2) return select_words<uint16_t>(inputs, out, count);
  if constexpr (sizeof(T) == 4) return select_words<uint32_t>(inputs, out, count);
  if constexpr (sizeof(T) == 8) return select_words<uint64_t>(inputs, out, count);
  for (int64_t i = 0; i < count; ++i) {
    reinterpret_cast<T*>(out)[i] =
        reinterpret_cast<const T*>(inputs[inputs[0][i] != std::byte{0} ? 1 : 2])[i];
  }
}

void run_where(KernelCall& k) {
  const std::array inputs = {k.input(0), k.input(1), k.input(2)};
  Tensor output = k.allocate();
  with_movable_type(output.dtype(),
                    [&]<class T>(const T&) { map_broadcast(inputs, output, k.threads(), 1, &select<T>); });
}

void track_where(Inference& in) {
  track_elementwise(in, [&](const Dims& x) {
    if (x[0].is_constant()) return x[0] == 0 ? x[2] : x[1];
    return x[1] == x[2] ? x[1] : unknown_element(in.output().dtype);
  });
}

Op comparison_op(std::string_view type, int since, void (*reference)(KernelCall&)) {
  return binary_op(type, since, reference).infer(infer_comparison);
}

Op logical_op(std::string_view type, void (*reference)(KernelCall&)) {
  return binary_op(type, 1, reference).traits(kCommutative).infer(infer_logical);
}

void infer_bitwise(Inference& in) {
  expect_integers(in, 0, "the first input");
  infer_broadcast_same_type(in);
}

Op bitwise_op(std::string_view type, void (*reference)(KernelCall&)) {
  return binary_op(type, 18, reference).traits(kCommutative).infer(infer_bitwise);
}

}  // namespace

void add_logic(Registry& registry) {
  registry.add(comparison_op("Equal", 1, run_equal).traits(kCommutative).track(track_equal));
  registry.add(comparison_op("Less", 1, [](KernelCall& k) {
                 compare(k, [](auto a, auto b) { return a < b; });
               }).track(track_order<0, 1>));
  registry.add(comparison_op("Greater", 1, [](KernelCall& k) {
                 compare(k, [](auto a, auto b) { return a > b; });
               }).track(track_order<1, 1>));
  registry.add(comparison_op("LessOrEqual", 12, [](KernelCall& k) {
                 compare(k, [](auto a, auto b) { return a <= b; });
               }).track(track_order<0, 0>));
  registry.add(comparison_op("GreaterOrEqual", 12, [](KernelCall& k) {
                 compare(k, [](auto a, auto b) { return a >= b; });
               }).track(track_order<1, 0>));
  registry.add(unary_op("Not", 1, run_not).infer(infer_logical).track(track_not));
  registry.add(logical_op("And", [](KernelCall& k) { map_bools(k, kAnd); }).track(track_and));
  registry.add(logical_op("Or", [](KernelCall& k) { map_bools(k, kOr); }).track(track_or));
  registry.add(logical_op("Xor", [](KernelCall& k) { map_bools(k, kXor); }));
  registry.add(unary_op("BitwiseNot", 18, run_bitwise_not).infer(infer_bitwise));
  registry.add(bitwise_op("BitwiseAnd", [](KernelCall& k) { map_bits(k, kAnd); }));
  registry.add(bitwise_op("BitwiseOr", [](KernelCall& k) { map_bits(k, kOr); }));
  registry.add(bitwise_op("BitwiseXor", [](KernelCall& k) { map_bits(k, kXor); }));
  registry.add(binary_op("BitShift", 11, run_bit_shift).required("direction").infer(infer_bitwise));
  registry.add(Op("Where")
                   .since(9)
                   .inputs(3)
                   .traits(kElementwise)
                   .infer(infer_where)
                   .track(track_where)
                   .reference(run_where));
}

}  // namespace tensorgraft
