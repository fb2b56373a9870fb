#include "quantise/ranges.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <numeric>

#include "core/arrays/shape.h"
#include "core/fail.h"

namespace tensorgraft::quantise {
namespace {

constexpr size_t kBins = 2048;
constexpr double kSteps = 255;
/// A smaller scale would make products of scales underflow.
constexpr double kLeastScale = 0x1p-60;

/// Calls `visit(channel, value, position)` for each element. The position is among those of its channel.
template <class Visit>
void for_each_element(const Tensor& floats, int64_t channels, bool is_image, Visit visit) {
  if (floats.rank() < (is_image ? 2 : 1) || floats.shape()[is_image ? 1 : floats.rank() - 1] != channels)
    fail("its input must have {} channels but is {}", channels, describe(floats));
  const int64_t plane = is_image ? element_count(IntSpan(floats.shape()).subspan(2)) : 1;
  const float* x = floats.data<float>().data();
  for (int64_t first = 0; first * channels < floats.size(); first += plane) {
    for (int64_t channel = 0; channel < channels; ++channel) {
      for (int64_t i = 0; i < plane; ++i) visit(channel, *x++, first + i);
    }
  }
}

}  // namespace

std::pair<double, double> ChannelRanges::ends(std::span<const float> factors) const {
  double low = 0;
  double high = 0;
  for (size_t i = 0; i < lows.size(); ++i) {
    const double factor = factors.empty() ? 1 : factors[i];
    low = std::min(low, lows[i] * factor);
    high = std::max(high, highs[i] * factor);
  }
  return {low, high};
}

double ChannelRanges::width(std::span<const float> factors) const {
  const auto [low, high] = ends(factors);
  return high - low;
}

ChannelStatistics::ChannelStatistics(int64_t channels, bool is_image)
    : is_image(is_image),
      halves{ChannelRanges(channels), ChannelRanges(channels)},
      sums(channels),
      squares(channels) {}

void ChannelStatistics::add(const Tensor& floats, size_t sample, size_t samples) {
  const int64_t positions = floats.size() / channels();
  const int64_t in_first_half = samples == 1 ? positions / 2 : 2 * sample < samples ? positions : 0;
  for_each_element(floats, channels(), is_image, [&](int64_t channel, float x, int64_t position) {
    ChannelRanges& half = halves[position < in_first_half ? 0 : 1];
    half.lows[channel] = std::min(half.lows[channel], x);
    half.highs[channel] = std::max(half.highs[channel], x);
    sums[channel] += x;
    squares[channel] += static_cast<double>(x) * x;
  });
  count += positions;
  is_of_lone_sample = samples == 1;
}

ChannelRanges ChannelStatistics::whole() const {
  ChannelRanges ranges = halves[0];
  for (int64_t i = 0; i < channels(); ++i) {
    ranges.lows[i] = std::min(ranges.lows[i], halves[1].lows[i]);
    ranges.highs[i] = std::max(ranges.highs[i], halves[1].highs[i]);
  }
  return ranges;
}

std::vector<float> ChannelStatistics::means() const {
  std::vector<float> means(sums.size());
  for (size_t i = 0; i < sums.size(); ++i)
    means[i] = static_cast<float>(sums[i] / static_cast<double>(count));
  return means;
}

double ChannelStatistics::variance(int64_t channel) const {
  const double mean = sums[channel] / static_cast<double>(count);
  return std::max(squares[channel] / static_cast<double>(count) - mean * mean, 0.0);
}

Coding Coding::between(double low, double high) {
  // With no sign of its size, a value that was always zero is taken for one of about 1.
  if (high == low) return {1 / 128.0F, 128};
  const double zero = std::clamp(std::round(-low / (high - low) * kSteps), low < 0 ? 1.0 : 0.0,
                                 high > 0 ? kSteps - 1 : kSteps);
  const double scale = std::max(zero > 0 ? -low / zero : 0, zero < kSteps ? high / (kSteps - zero) : 0);
  return {static_cast<float>(std::clamp<double>(scale, kLeastScale, FLT_MAX / kSteps)),
          static_cast<int>(zero)};
}

Histogram::Histogram(const ChannelStatistics& statistics, std::vector<float> factors)
    : is_image_(statistics.is_image), factors_(std::move(factors)), counts_(kBins) {
  factors_.resize(statistics.channels(), 1);
  std::tie(low_, high_) = statistics.whole().ends(factors_);
}

void Histogram::add(const Tensor& floats) {
  if (high_ == low_) return;
  const double bins_per_unit = kBins / (high_ - low_);
  for_each_element(floats, std::ssize(factors_), is_image_,
                   [&](int64_t channel, float x, int64_t /*position*/) {
                     const double bin = (static_cast<double>(x * factors_[channel]) - low_) * bins_per_unit;
                     // Zero is exact under any coding.
                     counts_[static_cast<size_t>(bin > 0 ? std::min(bin, kBins - 1.0) : 0)] += x != 0 ? 1 : 0;
                   });
}

double Histogram::centre(size_t bin) const {
  return low_ + (high_ - low_) * (static_cast<double>(bin) + 0.5) / kBins;
}

double Histogram::percentile(double fraction) const {
  double left = fraction * static_cast<double>(std::accumulate(counts_.begin(), counts_.end(), int64_t{0}));
  size_t bin = 0;
  while (bin + 1 < kBins && (left -= static_cast<double>(counts_[bin])) > 0) ++bin;
  return centre(bin);
}

double Histogram::loss(double low, double high) const {
  const double step = (high - low) / kSteps;
  double total = 0;
  for (size_t bin = 0; bin < kBins; ++bin) {
    const double x = centre(bin);
    const double clipped = x - std::clamp(x, low, high);
    total += static_cast<double>(counts_[bin]) * (clipped * clipped + step * step / 12);
  }
  return total;
}

Coding Histogram::coding(std::string_view method) const {
  double low = low_;
  double high = high_;
  if (method == "percentile") {
    constexpr double kLeftOut = 1e-5;
    low = low_ < 0 ? std::min(percentile(kLeftOut), 0.0) : 0;
    high = high_ > 0 ? std::max(percentile(1 - kLeftOut), 0.0) : 0;
  }
  for (int round = 0; method == "mse" && round < 2; ++round) {
    // The loss is convex in either end, so each is drawn in for as long as that helps.
    constexpr double kShrink = 0.97;
    while (high > 0 && loss(low, high * kShrink) < loss(low, high)) high *= kShrink;
    while (low < 0 && loss(low * kShrink, high) < loss(low, high)) low *= kShrink;
  }
  return Coding::between(low, high);
}

}  // namespace tensorgraft::quantise
