#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "tensorgraft/tensor.h"

namespace tensorgraft::quantise {

/// The least and the greatest element of each channel. They take in zero, which must have a code.
struct ChannelRanges {
  explicit ChannelRanges(int64_t channels) : lows(channels), highs(channels) {}

  /// The ends of all the channels, once each is multiplied by its factor. There may be no factors.
  std::pair<double, double> ends(std::span<const float> factors) const;
  double width(std::span<const float> factors) const;

  std::vector<float> lows;
  std::vector<float> highs;
};

/// What the samples show of each channel of a value. It tells two halves of them apart, as how far one half
/// goes beyond the other hints at how far other inputs will go beyond both.
struct ChannelStatistics {
  /// The channels lie along axis 1 of an image, and otherwise along the last.
  ChannelStatistics(int64_t channels, bool is_image);

  /// The value is from one of several samples. That of a lone sample is itself cut in halves.
  void add(const Tensor& floats, size_t sample, size_t samples);

  int64_t channels() const { return std::ssize(sums); }
  ChannelRanges whole() const;
  std::vector<float> means() const;
  double variance(int64_t channel) const;

  bool is_image;
  int64_t count = 0;  ///< Of the elements in each channel.
  bool is_of_lone_sample = false;
  std::array<ChannelRanges, 2> halves;
  std::vector<double> sums;
  std::vector<double> squares;
};

/// A float is `scale * (code - zero)`, with a code of uint8.
struct Coding {
  float scale = 1;
  int zero = 0;

  static Coding between(double low, double high);
  double low() const { return -static_cast<double>(scale) * zero; }
  double high() const { return static_cast<double>(scale) * (UINT8_MAX - zero); }
};

/// The spread of a value, once its channels are multiplied by their factors.
class Histogram {
 public:
  Histogram(const ChannelStatistics& statistics, std::vector<float> factors);

  void add(const Tensor& floats);
  /// By the method "percentile" or "mse".
  Coding coding(std::string_view method) const;

 private:
  double centre(size_t bin) const;
  double percentile(double fraction) const;
  /// The sum of the squares of what rounding and clipping would change.
  double loss(double low, double high) const;

  bool is_image_;
  std::vector<float> factors_;
  double low_ = 0;
  double high_ = 0;
  std::vector<int64_t> counts_;
};

}  // namespace tensorgraft::quantise
