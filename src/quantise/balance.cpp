#include "quantise/balance.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "core/arrays/convert.h"
#include "core/arrays/vector_loop.h"
#include "ops/call.h"
#include "rewrite/operands.h"

namespace tensorgraft::quantise {
namespace {

/// The nodes that make a value, where multiplying some of their constants scales each channel of it.
struct Source {
  std::vector<Use> constants;
  Values scaled;
  /// Whether it starts at a layer that has no scales yet.
  bool needs_scales = false;
};

bool is_list(const Value* value, int64_t channels) {
  return value != nullptr && value->constant() && value->type.dtype == DType::kFloat32 &&
         value->constant()->size() == channels;
}

bool normalises_last_axis(const Node& node) {
  if (!node.is("LayerNormalization") && !node.is("RMSNormalization") &&
      !node.is("SimplifiedLayerNormalization"))
    return false;
  const int64_t axis = Call(node).get_int("axis");
  return axis == -1 || axis == node.output()->type.rank() - 1;
}

/// Adds the node's constant if it is an Add or a Mul of one along the channels, and returns its other input.
Value* past_constant(Node& node, int64_t channels, bool is_image, Source& source) {
  for (const int i : {0, 1}) {
    const Value* constant = node.input(i);
    if (!is_list(constant, channels)) continue;
    if (is_image ? !is_per_channel(constant, node.output(), 1)
                 : constant->type.rank() < 1 || constant->constant()->shape().back() != channels) {
      continue;
    }
    source.constants.push_back({&node, i});
    return node.input(1 - i);
  }
  return nullptr;
}

std::optional<Source> source_of(Value* value, size_t readers, int64_t channels, bool is_image) {
  Source source;
  for (; value != nullptr && value->uses().size() == readers; readers = 1) {
    Node* node = value->producer();
    if (node == nullptr || value->index() != 0 || value->type.dtype != DType::kFloat32) break;
    source.scaled.push_back(value);
    if (node->is("Relu") || node->is("LeakyRelu") || (is_image && node->is("MaxPool"))) {
      value = node->input(0);
      continue;
    }
    if (node->is("Add") || node->is("Mul")) {
      value = past_constant(*node, channels, is_image, source);
      if (value != nullptr && node->is("Mul")) return source;
      continue;
    }
    if (node->input(2) != nullptr && !is_list(node->input(2), channels)) break;
    if (node->input(2) != nullptr) source.constants.push_back({node, 2});
    if (is_image ? node->is("Conv") : node->is("MatMul") || node->is("Gemm")) {
      Node* decoder = made_by(node->input(1), "DequantizeLinear");
      source.needs_scales = decoder == nullptr;
      if (decoder == nullptr) return node->input(1)->constant() ? std::optional(source) : std::nullopt;
      if (decoder->output()->uses().size() != 1 || !is_list(decoder->input(1), channels)) break;
      const int64_t outputs_axis = is_image || (node->is("Gemm") && Call(*node).get_bool("transB")) ? 0 : 1;
      if (Call(*decoder).get_int("axis") != outputs_axis || decoder->attribute("block_size") != nullptr)
        break;
      source.constants.push_back({decoder, 1});
      return source;
    }
    if (is_image || !normalises_last_axis(*node) || !is_list(node->input(1), channels)) break;
    source.constants.push_back({node, 1});
    return source;
  }
  return std::nullopt;
}

/// The sum of the squares of the weights that read each channel.
std::vector<double> channel_energies(std::span<const Layer* const> readers, int64_t channels) {
  std::vector<double> energies(channels);
  for (const Layer* layer : readers) {
    const WeightRows& rows = layer->rows;
    rows.for_each_row(Threads(), [&](int64_t n, std::span<float> row) {
      double* to = &energies[rows.first_channel(n)];
      for (const float* w = row.data(); w != row.data() + row.size(); ++to) {
        for (int64_t tap = 0; tap < rows.taps; ++tap, ++w) *to += static_cast<double>(*w) * *w;
      }
    });
  }
  return energies;
}

/// The numbers over their median, but no less than `least`.
std::vector<double> relative_to_median(std::vector<double> numbers, double least) {
  std::vector<double> sorted = numbers;
  std::erase(sorted, 0.0);
  std::ranges::sort(sorted);
  const double median = sorted.empty() ? 1 : sorted[sorted.size() / 2];
  for (double& number : numbers) number = std::max(number / median, least);
  return numbers;
}

/// A factor is the size of the channel's weights to one power, over the channel's reach to another.
struct Powers {
  double reach;
  double weights;
};
constexpr std::array<Powers, 7> kPowers = {
    {{0, 0}, {0.25, 0}, {0.25, 0.25}, {0.5, 0}, {0.5, 0.5}, {0.75, 0}, {0.75, 0.25}}};
using Candidates = std::array<std::vector<float>, kPowers.size()>;

Candidates candidates_for(const ChannelStatistics& statistics, std::vector<double> energies) {
  std::vector<double> reaches(energies.size());
  for (size_t c = 0; c < reaches.size(); ++c) reaches[c] = std::max(statistics.highs[c], -statistics.lows[c]);
  // A channel that the samples hardly stirred may yet be as large as the others, and would then be clipped.
  reaches = relative_to_median(std::move(reaches), 0.5);
  energies = relative_to_median(std::move(energies), 1e-2);
  Candidates candidates;
  for (size_t i = 0; i < kPowers.size(); ++i) {
    for (size_t c = 0; c < reaches.size(); ++c) {
      const double factor =
          std::pow(energies[c], kPowers[i].weights / 2) / std::pow(reaches[c], kPowers[i].reach);
      candidates[i].push_back(static_cast<float>(std::clamp(factor, 0x1p-16, 0x1p16)));
    }
  }
  return candidates;
}

/// What rounding adds to the squares of the outputs is estimated as if it were noise of one step's width. The
/// two functions leave out the same constant.
double activation_noise(const ChannelStatistics& statistics, std::span<const double> energies,
                        std::span<const float> factors) {
  double low = 0;
  double high = 0;
  double gain = 0;
  for (size_t c = 0; c < factors.size(); ++c) {
    low = std::min<double>(low, statistics.lows[c] * factors[c]);
    high = std::max<double>(high, statistics.highs[c] * factors[c]);
    gain += energies[c] / factors[c] / factors[c];
  }
  return gain * std::pow((high - low) / 255, 2);
}

void add_weight_noise(const WeightRows& rows, const ChannelStatistics& statistics,
                      const Candidates& candidates, std::span<double> noises, const Threads& threads) {
  // The limit on neighbours makes the largest code about this.
  constexpr double kLargestCode = 105;
  const int64_t channels = rows.group_channels();
  std::vector<std::array<float, kPowers.size()>> largest(rows.outputs());
  rows.for_each_row(threads, [&](int64_t n, std::span<float> row) {
    for (int64_t c = 0; c < channels; ++c) {
      float most = 0;
      for (int64_t tap = 0; tap < rows.taps; ++tap) most = std::max(most, std::abs(row[c * rows.taps + tap]));
      row[c] = most;
    }
    std::vector<float> balanced(channels);
    for (size_t i = 0; i < kPowers.size(); ++i) {
      vector_loop(channels,
                  [to = balanced.data(), from = row.data(), factors = &candidates[i][rows.first_channel(n)]](
                      int64_t c) { to[c] = from[c] / factors[c]; });
      largest[n][i] = largest_magnitude(balanced);
    }
  });
  for (size_t i = 0; i < kPowers.size(); ++i) {
    std::vector<double> variances(rows.groups);
    for (int64_t c = 0; c < rows.channels(); ++c)
      variances[c / channels] +=
          statistics.variance(c) * std::pow(candidates[i][c], 2) * static_cast<double>(rows.taps);
    for (int64_t n = 0; n < rows.outputs(); ++n)
      noises[i] += std::pow(largest[n][i] / kLargestCode, 2) * variances[rows.first_channel(n) / channels];
  }
}

}  // namespace

std::vector<float> balancing_factors(std::span<const Layer* const> readers,
                                     const ChannelStatistics& statistics, const Threads& threads) {
  // Factors would make a copy of a weight for each of its layers.
  if (std::ranges::any_of(readers, &Layer::shares_weight)) return {};
  const int64_t channels = std::ssize(statistics.lows);
  const std::vector<double> energies = channel_energies(readers, channels);
  Candidates candidates = candidates_for(statistics, energies);
  std::array<double, kPowers.size()> noises{};
  for (size_t i = 0; i < kPowers.size(); ++i)
    noises[i] = activation_noise(statistics, energies, candidates[i]);
  for (const Layer* layer : readers) add_weight_noise(layer->rows, statistics, candidates, noises, threads);

  // A Mul that stays costs a little before a product. Between convolutions it keeps floats in place of codes.
  const bool is_free =
      source_of(readers[0]->input(), readers.size(), channels, statistics.is_image).has_value();
  const double worthwhile = is_free ? 0.95 : statistics.is_image ? 0.2 : 0.7;
  const size_t best = std::ranges::min_element(noises) - noises.begin();
  return noises[best] < worthwhile * noises[0] ? std::move(candidates[best]) : std::vector<float>();
}

void fold_factors(Node& mul, bool is_image) {
  const std::vector<float> factors = to_vector<float>(mul.input(1)->constant()->tensor());
  const std::optional<Source> source = source_of(mul.input(0), 1, std::ssize(factors), is_image);
  if (!source || source->needs_scales) return;
  for (const Use& use : source->constants) {
    const Value& constant = *use.node->input(use.index);
    Tensor scaled = constant.constant()->tensor().clone();
    for (size_t c = 0; c < factors.size(); ++c) scaled.data<float>()[c] *= factors[c];
    const std::string name = constant.name.empty() ? "" : constant.name + "_scaled";
    use.node->set_input(use.index, use.node->block().add_constant(name, make_weight(std::move(scaled))));
  }
  // A comparison pairs values by name, and these are no longer what they were.
  for (Value* value : source->scaled) {
    if (!value->name.empty()) value->name += "_scaled";
  }
  mul.output()->replace_uses_with(mul.input(0));
  mul.block().erase(&mul);
}

}  // namespace tensorgraft::quantise
