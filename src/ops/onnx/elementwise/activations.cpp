// Activation functions, plain and gated, and Clip.

#include <bit>
#include <cmath>
#include <limits>
#include <numbers>

#include "ops/inference.h"
#include "ops/input_checks.h"
#include "ops/onnx/elementwise/elementwise.h"
#include "ops/registry.h"

namespace tensorgraft {
namespace {

template <class T>
T sigmoid(T x) {
  // exp(-x) would overflow where the result is small but not yet zero.
  const T small = std::exp(-std::abs(x));
  return (x < 0 ? small : 1) / (1 + small);
}

/// Gives `x` or 0 by a mask, as a branch on the sign of an activation is mispredicted half the time.
template <class T>
T kept_if(bool keep, T x) {
  using Bits = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
  return std::bit_cast<T>(std::bit_cast<Bits>(x) & (Bits{0} - Bits{keep}));
}
template <class T>
T positive_part(T x) {
  return kept_if(!(x < 0), x);
}
template <class T>
T negative_part(T x) {
  return kept_if(x < 0, x);
}

/// exp(x) - 1 for x <= 0.
double exp_minus_one(double x) { return std::expm1(x); }
/// The same without a call, so that it vectorises: x = n ln 2 + r, and a series for the small r.
inline float exp_minus_one(float x) {
  constexpr float kRounder = 0x1.8p23F;  // Adding it leaves an integer in the low bits.
  constexpr float kFloor = -32;          // The result is -1 from here down.
  x = kept_if(x > kFloor, x) + kept_if(!(x > kFloor), kFloor);
  const float shifted = x * std::numbers::log2e_v<float> + kRounder;
  const float r = x - (shifted - kRounder) * std::numbers::ln2_v<float>;
  const auto scale = std::bit_cast<float>((std::bit_cast<uint32_t>(shifted) + 127) << 23);
  const float tail = 1.0F / 24 + r * (1.0F / 120 + r * (1.0F / 720 + r * (1.0F / 5040)));
  return scale * (r + r * r * (0.5F + r * (1.0F / 6 + r * tail))) + (scale - 1);
}

double log_one_plus(double x) { return std::log1p(x); }
/// For a float, log in double is as accurate as log1p, and faster.
float log_one_plus(float x) { return x < 0x1p-26F ? x : static_cast<float>(std::log(1.0 + x)); }

template <class T>
T softplus(T x) {
  return positive_part(x) + log_one_plus(std::exp(-std::abs(x)));
}

template <class T>
T clamped(T x, T low, T high) {
  const T raised = x < low ? low : x;
  return raised > high ? high : raised;
}

/// Written with erfc and sigmoid, since 1 + erf and 1 + tanh cancel for negative x.
template <class T>
T gelu(T x, bool approximate) {
  if (!approximate) return x / 2 * std::erfc(x * -std::numbers::sqrt2_v<T> / 2);
  constexpr T kScale = 2 * std::numbers::sqrt2_v<T> * std::numbers::inv_sqrtpi_v<T>;
  return x * sigmoid(kScale * (x + static_cast<T>(0.044715) * x * x * x));
}

bool is_approximate(const Call& call) { return choice_attribute(call, "approximate", {"none", "tanh"}) == 1; }

void run_relu(KernelCall& k) {
  map_numbers(k, []<class T>(T x) { return x <= 0 ? T{0} : x; });
}

void run_leaky_relu(KernelCall& k) {
  map_floats(
      k, [alpha = k.get_float("alpha")](auto x) { return x < 0 ? alpha * x : x; }, 1);
}

void run_thresholded_relu(KernelCall& k) {
  map_floats(
      k, [alpha = k.get_float("alpha")]<class T>(T x) { return x > alpha ? x : T{0}; }, 1);
}

void run_scaled_elu(KernelCall& k, float gamma) {
  map_floats(k, [gamma, alpha = k.get_float("alpha")](auto x) {
    return gamma * (positive_part(x) + alpha * exp_minus_one(negative_part(x)));
  });
}

void run_celu(KernelCall& k) {
  map_floats(k, [alpha = k.get_float("alpha")](auto x) { return x < 0 ? alpha * std::expm1(x / alpha) : x; });
}

void run_hard_sigmoid(KernelCall& k) {
  const float alpha = k.get_float("alpha");
  const float beta = k.get_float("beta");
  map_floats(
      k, [=]<class T>(T x) { return clamped<T>(alpha * x + beta, 0, 1); }, 1);
}

void run_hard_swish(KernelCall& k) {
  map_floats(
      k, []<class T>(T x) { return x * clamped<T>(x / 6 + T{0.5}, 0, 1); }, 2);
}

void run_swish(KernelCall& k) {
  map_floats(k, [alpha = k.get_float("alpha")](auto x) { return x * sigmoid(alpha * x); });
}

void run_gelu(KernelCall& k) {
  map_floats(k, [approximate = is_approximate(k)](auto x) { return gelu(x, approximate); });
}

void run_shrink(KernelCall& k) {
  const double bias = k.get_float("bias");
  const double limit = k.get_float("lambd");
  map_unary<double>(k, 2, [=](double x) { return x < -limit ? x + bias : x > limit ? x - bias : 0.0; });
}

void infer_prelu(Inference& in) {
  same_as_input(in);
  in.output().dtype = shared_dtype(in);
  expect_broadcast_to(in, 1, "slope", in.shape(0));
}

void run_prelu(KernelCall& k) {
  with_number_lanes(k.input().dtype(), [&]<class T>(T) {
    map_binary<T>(k, 1, [](T x, T slope) {
      const T factor = x >= 0 ? T{1} : slope;
      return static_cast<T>(static_cast<Wrapping<T>>(x) * static_cast<Wrapping<T>>(factor));
    });
  });
}

void infer_clip(Inference& in) {
  same_as_input(in);
  in.output().dtype = shared_dtype(in);
  for (size_t i = 1; i < in.input_count(); ++i) {
    if (in.has_input(i)) expect_one_element(in, i);
  }
}

template <class T>
T clip_bound(KernelCall& k, size_t input, const char* attribute, T fallback) {
  if (k.has_input(input)) return k.input_as<T>(input)[0];
  if (k.version() >= 11 || !k.has(attribute)) return fallback;
  return to_vector<T>(Tensor::of<float>({}, {k.get_float(attribute)}))[0];
}

void run_clip(KernelCall& k) {
  with_number_lanes(k.input().dtype(), [&]<class T>(T) {
    const T low = clip_bound(k, 1, "min", std::numeric_limits<T>::lowest());
    const T high = clip_bound(k, 2, "max", std::numeric_limits<T>::max());
    map_unary<T>(k, 1, [=](T x) { return clamped(x, low, high); });
  });
}

void infer_gated(Inference& in) {
  same_as_input(in);
  in.output().dtype = shared_dtype(in);
  expect_shape(in, 1, "B", in.shape(0));
}

void run_geglu(KernelCall& k) {
  const bool approximate = is_approximate(k);
  with_float_type(k.input().dtype(), [&]<class T>(T) {
    map_binary<T>(k, kLibraryCallCost, [=](T gate, T value) { return gelu(gate, approximate) * value; });
  });
}

void run_swiglu(KernelCall& k) {
  const float alpha = k.get_float("alpha");
  with_float_type(k.input().dtype(), [&]<class T>(T) {
    map_binary<T>(k, kLibraryCallCost, [=](T gate, T value) { return gate * sigmoid(alpha * gate) * value; });
  });
}

}  // namespace

void add_activations(Registry& registry) {
  registry.add(unary_op("Relu", 1, run_relu));
  registry.add(unary_op("LeakyRelu", 1, run_leaky_relu).attribute("alpha", 0.01));
  registry.add(unary_op("ThresholdedRelu", 1, run_thresholded_relu).attribute("alpha", 1.0));
  registry.add(binary_op("PRelu", 7, run_prelu).infer(infer_prelu));
  registry.add(unary_op("Elu", 1, [](KernelCall& k) { run_scaled_elu(k, 1); }).attribute("alpha", 1.0));
  registry.add(unary_op("Selu", 6, [](KernelCall& k) { run_scaled_elu(k, k.get_float("gamma")); })
                   .attribute("alpha", 1.6732632423543772)
                   .attribute("gamma", 1.0507009873554805));
  registry.add(unary_op("Celu", 12, run_celu).attribute("alpha", 1.0));
  registry.add(
      unary_op("Sigmoid", 1, [](KernelCall& k) { map_floats(k, [](auto x) { return sigmoid(x); }); }));
  registry.add(unary_op("HardSigmoid", 1, run_hard_sigmoid).attribute("alpha", 0.2).attribute("beta", 0.5));
  registry.add(unary_op("HardSwish", 14, run_hard_swish));
  registry.add(unary_op("Swish", 24, run_swish).attribute("alpha", 1.0));
  registry.add(unary_op("Gelu", 20, run_gelu).attribute("approximate", "none"));
  registry.add(
      unary_op("Softplus", 1, [](KernelCall& k) { map_floats(k, [](auto x) { return softplus(x); }); }));
  registry.add(unary_op("Softsign", 1, [](KernelCall& k) {
    map_floats(
        k, [](auto x) { return x / (1 + std::abs(x)); }, 2);
  }));
  registry.add(unary_op(
      "Mish", 18, [](KernelCall& k) { map_floats(k, [](auto x) { return x * std::tanh(softplus(x)); }); }));
  registry.add(unary_op("Shrink", 9, run_shrink).attribute("bias", 0.0).attribute("lambd", 0.5));
  registry.add(unary_op("Clip", 1, run_clip).optional("min").optional("max"));
  registry.add(unary_op("Clip", 11, run_clip).inputs(1, 3).infer(infer_clip));
  registry.add(binary_op("GeGLU", 29, run_geglu).attribute("approximate", "none").infer(infer_gated));
  registry.add(binary_op("SwiGLU", 28, run_swiglu).attribute("alpha", 1.0).infer(infer_gated));
}

}  // namespace tensorgraft
