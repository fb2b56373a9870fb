#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "tensorgraft/tensor.h"

namespace tensorgraft::quantise {

/// What the samples show of each channel of a value.
struct ChannelStatistics {
  /// The channels lie along axis 1 of an image, and otherwise along the last.
  ChannelStatistics(int64_t channels, bool is_image);

  void add(const Tensor& floats);
  std::vector<float> means() const;
  double variance(int64_t channel) const;

  bool is_image;
  int64_t count = 0;  ///< Of the elements in each channel.
  /// They take in zero, which must have a code.
  std::vector<float> lows;
  std::vector<float> highs;
  std::vector<double> sums;
  std::vector<double> squares;
};

/// A float is `scale * (code - zero)`, with a code of uint8.
struct Coding {
  float scale = 1;
  int zero = 0;
};

/// The spread of a value, once its channels are multiplied by their factors.
class Histogram {
 public:
  Histogram(const ChannelStatistics& statistics, std::vector<float> factors);

  void add(const Tensor& floats);
  /// By one of the methods of `QuantizeOptions::ranges`. "minmax" needs nothing to have been added.
  Coding coding(std::string_view method) const;

 private:
  double centre(size_t bin) const;
  double percentile(double fraction) const;
  /// The sum of the squares of what rounding and clipping would change.
  double loss(double low, double high) const;

  bool is_image_;
  std::vector<float> factors_;
  float low_ = 0;
  float high_ = 0;
  std::vector<int64_t> counts_;
};

}  // namespace tensorgraft::quantise
