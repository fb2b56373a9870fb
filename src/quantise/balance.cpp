#include "quantise/balance.h"

#include <algorithm>
#include <cmath>

#include "core/arrays/vector_loop.h"
#include "quantise/fold_factors.h"

namespace tensorgraft::quantise {
namespace {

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

/// The numbers over the one at this quantile, but no less than `least`. Zeros do not count.
std::vector<double> relative(std::vector<double> numbers, double quantile, double least) {
  std::vector<double> ranked = numbers;
  std::erase(ranked, 0.0);
  if (ranked.empty()) ranked.push_back(1);
  const auto unit =
      ranked.begin() + static_cast<ptrdiff_t>(quantile * static_cast<double>(ranked.size() - 1));
  std::ranges::nth_element(ranked, unit);
  for (double& number : numbers) number = std::max(number / *unit, least);
  return numbers;
}

/// A channel's factor is the size of its weights to one power, over its reach to another.
struct Recipe {
  double reach_power = 0;
  double weight_power = 0;
  /// The fraction of the channels that are taken to reach equally far. One that the samples hardly stirred
  /// may yet be as large as the others.
  double level = 0;

  std::vector<float> factors(const ChannelRanges& ranges, std::span<const double> energies) const {
    std::vector<double> reaches(energies.size());
    for (size_t c = 0; c < reaches.size(); ++c) reaches[c] = std::max(ranges.highs[c], -ranges.lows[c]);
    reaches = relative(std::move(reaches), level, 1);
    std::vector<float> result(reaches.size());
    for (size_t c = 0; c < reaches.size(); ++c) {
      const double factor = std::pow(energies[c], weight_power / 2) / std::pow(reaches[c], reach_power);
      result[c] = static_cast<float>(std::clamp(factor, 0x1p-16, 0x1p16));
    }
    return result;
  }

  /// Followed on either half of the samples, it gives a range that the other half may exceed. The margin is
  /// by how much. Clipping costs far more accuracy than coarser steps do, above all where rare large values
  /// mean something, as in a transformer.
  Balance balance(const ChannelStatistics& statistics, std::span<const double> energies) const {
    // The halves of one sample may differ in ways that samples do not, as a text's first token does.
    const double widest = statistics.is_of_lone_sample ? 1.5 : 8;
    const ChannelRanges whole = statistics.whole();
    Balance result = {factors(whole, energies)};
    for (const ChannelRanges& half : statistics.halves) {
      const std::vector<float> guessed = factors(half, energies);
      if (const double width = half.width(guessed); width > 0)
        result.margin = std::clamp(whole.width(guessed) / width, result.margin, widest);
    }
    return result;
  }
};

/// The first changes nothing.
std::vector<Recipe> recipes() {
  std::vector<Recipe> all = {{}};
  for (const double level : {0.3, 0.9, 0.98})
    all.insert(all.end(),
               {{0.25, 0, level}, {0.5, 0, level}, {0.5, 0.5, level}, {0.75, 0.25, level}, {1, 0, level}});
  return all;
}

/// What rounding adds to the squares of the outputs is estimated as if it were noise of one step's width.
/// This and the next leave out the same constant.
double activation_noise(const ChannelRanges& ranges, std::span<const double> energies,
                        const Balance& balance) {
  double gain = 0;
  for (size_t c = 0; c < energies.size(); ++c) gain += energies[c] / balance.factors[c] / balance.factors[c];
  return gain * std::pow(ranges.width(balance.factors) * balance.margin / 255, 2);
}

void add_weight_noise(const WeightRows& rows, const ChannelStatistics& statistics,
                      std::span<const Balance> candidates, std::span<double> noises, const Threads& threads) {
  // The limit on neighbours makes the largest code about this.
  constexpr double kLargestCode = 85;
  // So many outputs of a group stand for all.
  constexpr int64_t kOutputsTried = 64;
  const int64_t stride = std::max<int64_t>(1, rows.outputs() / rows.groups / kOutputsTried);
  const int64_t channels = rows.group_channels();
  std::vector<std::vector<float>> largest(rows.outputs());
  rows.for_each_row(threads, [&](int64_t n, std::span<float> row) {
    if (n % stride != 0) return;
    for (int64_t c = 0; c < channels; ++c) {
      float most = 0;
      for (int64_t tap = 0; tap < rows.taps; ++tap) most = std::max(most, std::abs(row[c * rows.taps + tap]));
      row[c] = most;
    }
    std::vector<float> balanced(channels);
    for (const Balance& candidate : candidates) {
      const float* factors = &candidate.factors[rows.first_channel(n)];
      vector_loop(channels, [to = balanced.data(), from = row.data(), factors](int64_t c) {
        to[c] = from[c] / factors[c];
      });
      largest[n].push_back(largest_magnitude(balanced));
    }
  });
  for (size_t i = 0; i < candidates.size(); ++i) {
    std::vector<double> variances(rows.groups);
    for (int64_t c = 0; c < rows.channels(); ++c)
      variances[c / channels] += statistics.variance(c) * std::pow(candidates[i].factors[c], 2);
    for (int64_t n = 0; n < rows.outputs(); n += stride) {
      noises[i] += std::pow(largest[n][i] / kLargestCode, 2) * variances[rows.first_channel(n) / channels] *
                   static_cast<double>(rows.taps * stride);
    }
  }
}

/// The fraction of the noise under which factors are worth having; 0 if they never are.
double worthwhile_noise(std::span<const Layer* const> readers, const ChannelStatistics& statistics) {
  // Factors would make a copy of a weight for each of its layers.
  if (readers.empty() || std::ranges::any_of(readers, &Layer::shares_weight)) return 0;
  if (can_fold_factors(*readers[0]->input(), readers.size(), statistics.channels(), statistics.is_image))
    return 0.95;
  // A Mul that stays costs a little before a product. Between convolutions it keeps floats in place of codes,
  // which only a depthwise one repays, as each of its outputs rests on one channel.
  return !statistics.is_image ? 0.7 : readers[0]->rows.group_channels() == 1 ? 0.2 : 0;
}

}  // namespace

Balance balance_channels(std::span<const Layer* const> readers, const ChannelStatistics& statistics,
                         const Threads& threads) {
  const double worthwhile = worthwhile_noise(readers, statistics);
  const Balance plain = {{},
                         Recipe().balance(statistics, std::vector<double>(statistics.channels(), 1)).margin};
  if (worthwhile == 0) return plain;
  const ChannelRanges ranges = statistics.whole();
  const std::vector<double> energies = channel_energies(readers, statistics.channels());
  const std::vector<double> relative_energies = relative(energies, 0.5, 1e-2);
  std::vector<Balance> candidates;
  std::vector<double> noises;
  for (const Recipe& recipe : recipes()) {
    candidates.push_back(recipe.balance(statistics, relative_energies));
    noises.push_back(activation_noise(ranges, energies, candidates.back()));
  }
  for (const Layer* layer : readers) add_weight_noise(layer->rows, statistics, candidates, noises, threads);
  const size_t best = std::ranges::min_element(noises) - noises.begin();
  return noises[best] < worthwhile * noises[0] ? candidates[best] : plain;
}

}  // namespace tensorgraft::quantise
