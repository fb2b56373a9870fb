#include "models/rotary.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "models/network.h"

namespace tensorgraft::models {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;

/// Rounded to float32 at each step, as in training: a position of 100,000 magnifies the last bit.
std::vector<float> plain_frequencies(double theta, int64_t pairs) {
  std::vector<float> frequencies;
  for (int64_t i = 0; i < pairs; ++i) {
    const float exponent = static_cast<float>(i) / static_cast<float>(pairs);
    frequencies.push_back(1 / static_cast<float>(std::pow(theta, exponent)));
  }
  return frequencies;
}

/// Slows the share `slowed` of a frequency, from 0 to 1, by `factor`.
float blend(double frequency, double factor, double slowed) {
  slowed = std::clamp(slowed, 0.0, 1.0);
  return static_cast<float>(frequency * (1 - slowed) + frequency / factor * slowed);
}

/// Llama 3 slows the frequencies that turn few times within the original context.
void stretch_as_llama3(RotaryFrequencies& rotary, const Settings& parameters, double original) {
  const double factor = parameters.number("factor");
  const double few = parameters.number("low_freq_factor");
  const double many = parameters.number("high_freq_factor");
  if (many < few) parameters.reject("high_freq_factor", "but cannot be less than low_freq_factor");
  for (float& frequency : rotary.frequencies) {
    const double turns = original * frequency / kTurn;
    frequency = blend(frequency, factor,
                      turns >= many  ? 0
                      : turns <= few ? 1
                                     : (many - turns) / (many - few));
  }
}

/// YaRN does the same, along a ramp over the indices of the pairs.
void stretch_as_yarn(RotaryFrequencies& rotary, const Settings& parameters, double original, double theta) {
  const double factor = parameters.number("factor", static_cast<double>(rotary.context_length) / original);
  const auto pairs = static_cast<double>(rotary.frequencies.size());
  const auto index_turning = [&](double turns) {
    return pairs * std::log(original / (turns * kTurn)) / std::log(theta);
  };
  double low = index_turning(parameters.number("beta_fast", 32));
  double high = index_turning(parameters.number("beta_slow", 1));
  if (parameters.flag("truncate", true)) {
    low = std::floor(low);
    high = std::ceil(high);
  }
  low = std::max(low, 0.0);
  high = std::min(high, 2 * pairs - 1);
  const double ramp = high != low ? high - low : 0.001;
  for (size_t i = 0; i < rotary.frequencies.size(); ++i) {
    rotary.frequencies[i] = blend(rotary.frequencies[i], factor, (static_cast<double>(i) - low) / ramp);
  }

  const auto gain = [&](double slope) { return 1 + 0.1 * slope * std::log(std::max(factor, 1.0)); };
  const double ratio = gain(parameters.number("mscale", 1)) / gain(parameters.number("mscale_all_dim", 1));
  const bool has_slopes = parameters.has("mscale") && parameters.has("mscale_all_dim");
  rotary.amplitude = parameters.number("attention_factor", has_slopes ? ratio : gain(1));
  rotary.context_length =
      std::max(rotary.context_length, static_cast<int64_t>(std::min<double>(factor * original, INT32_MAX)));
}

std::vector<float> divided(std::vector<float> frequencies, const Settings& parameters,
                           const std::string& key) {
  const std::vector<double> factors = parameters.numbers(key);
  if (factors.size() != frequencies.size() || std::count(factors.begin(), factors.end(), 0.0) > 0)
    parameters.reject(key, fmt::format("and must be {} positive numbers", frequencies.size()));
  for (size_t i = 0; i < factors.size(); ++i)
    frequencies[i] = static_cast<float>(frequencies[i] / factors[i]);
  return frequencies;
}

void stretch_as_longrope(RotaryFrequencies& rotary, const Settings& parameters, double original) {
  const double factor = parameters.number("factor", static_cast<double>(rotary.context_length) / original);
  rotary.amplitude = parameters.number("attention_factor",
                                       factor > 1 ? std::sqrt(1 + std::log(factor) / std::log(original)) : 1);
  rotary.threshold = static_cast<int64_t>(original);
  rotary.long_frequencies = divided(rotary.frequencies, parameters, "long_factor");
  rotary.frequencies = divided(rotary.frequencies, parameters, "short_factor");
}

/// [pairs], or [batch, 1, pairs] where they depend on the length of each row.
ValueRef frequencies_for(const Builder& builder, const RotaryFrequencies& rotary, const CausalText& text) {
  ValueRef plain = builder.constant(rotary.frequencies, "frequencies");
  if (rotary.threshold == 0) return plain;
  const ValueRef lengths = ops::unsqueeze(text.lengths(), {2});
  if (rotary.dynamic_factor == 0)
    return ops::where(lengths > rotary.threshold, builder.constant(rotary.long_frequencies), plain);
  // Theta grows by stretch^(pairs / (pairs - 1)), so pair i is slowed by stretch^(i / (pairs - 1)).
  std::vector<float> exponents(rotary.frequencies.size());
  for (size_t i = 1; i < exponents.size(); ++i) {
    exponents[i] = static_cast<float>(i) / static_cast<float>(exponents.size() - 1);
  }
  const ValueRef excess = ops::cast(ops::max({lengths - rotary.threshold, 0}), DType::kFloat32);
  const ValueRef stretch = excess * (rotary.dynamic_factor / static_cast<double>(rotary.threshold)) + 1;
  return plain / ops::pow(stretch, builder.constant(exponents));
}

}  // namespace

RotaryFrequencies::RotaryFrequencies(const Settings& parameters, const Defaults& defaults)
    : context_length(defaults.positions) {
  const double theta = parameters.number("rope_theta", defaults.theta);
  if (theta <= 1) parameters.reject("rope_theta", fmt::format("but must be more than 1, not {}", theta));
  const double fraction = parameters.number("partial_rotary_factor", defaults.fraction);
  const auto width = static_cast<int64_t>(static_cast<double>(defaults.head_size) * std::min(fraction, 1.0));
  if (fraction > 1 || (fraction < 1 && !defaults.is_phi) || width == 0 || width % 2 != 0) {
    parameters.refuse("partial_rotary_factor",
                      fmt::format("and this architecture cannot rotate {} times {} elements", fraction,
                                  defaults.head_size));
  }
  frequencies = plain_frequencies(theta, width / 2);

  const std::string type = parameters.text("rope_type", parameters.text("type", "default"));
  const int64_t stated = parameters.size("original_max_position_embeddings", defaults.positions);
  const auto original =
      static_cast<double>(defaults.original_positions != 0 ? defaults.original_positions : stated);
  if (type == "longrope" || (defaults.is_phi && (type == "su" || type == "yarn"))) {
    stretch_as_longrope(*this, parameters, original);
  } else if (type == "yarn") {
    stretch_as_yarn(*this, parameters, original, theta);
  } else if (type == "llama3") {
    stretch_as_llama3(*this, parameters, original);
  } else if (type == "linear") {
    for (float& frequency : frequencies) frequency = blend(frequency, parameters.number("factor"), 1);
  } else if (type == "dynamic") {
    threshold = defaults.positions;
    dynamic_factor = parameters.number("factor");
    context_length = static_cast<int64_t>(
        std::min<double>(static_cast<double>(threshold) * std::max(dynamic_factor, 1.0), INT32_MAX));
  } else if (type != "default") {
    parameters.refuse(parameters.has("rope_type") ? "rope_type" : "type",
                      "and the kinds are default, linear, dynamic, llama3, yarn and longrope");
  }
}

Rotation::Rotation(const Builder& builder, const RotaryFrequencies& rotary, const CausalText& text)
    : width_(2 * std::ssize(rotary.frequencies)) {
  const Builder::Scope scope = builder.scope("rotary");
  const ValueRef positions = ops::unsqueeze(ops::cast(text.positions(), DType::kFloat32), {2});
  const ValueRef angles = positions * frequencies_for(builder, rotary, text);
  const auto amplified = [&](const ValueRef& x) { return rotary.amplitude != 1 ? x * rotary.amplitude : x; };
  cosines_ = amplified(ops::cos(angles));
  sines_ = amplified(ops::sin(angles));
}

ValueRef Rotation::operator()(const ValueRef& x, int64_t heads) const {
  const int64_t partial = width_ * heads == width_of(x) ? 0 : width_;
  return ops::rotary_embedding(x, cosines_, sines_, {},
                               {.num_heads = heads, .rotary_embedding_dim = partial});
}

}  // namespace tensorgraft::models
