#pragma once

#include <map>
#include <span>
#include <vector>

#include "quantise/layer_writer.h"

namespace tensorgraft::quantise {

/// A weight in int8, with a scale for each output and no zero point.
///
/// Without VNNI, x86 adds the products of two neighbouring weights and two uint8 inputs in 16 bits, and other
/// runtimes let that saturate. Our own kernels are fastest if they can add two such sums in 16 bits too. So
/// of each eight weights along the channels, neither the positive nor the negative among 0, 1, 4 and 5 sum to
/// more than 128, and likewise among 2, 3, 6 and 7. That is finer than the usual remedy of seven bits.
struct ByteWeight {
  WeightPtr codes;
  bool is_transposed = false;  ///< Whether `codes` is [depth, outputs]. If not it has the outputs first.
  std::vector<float> scales;
  /// What rounding adds to each output on average, if the inputs' means were given.
  std::vector<float> drifts;
};

/// What is known of a layer's input and bias. Each list may be empty.
struct ByteInputs {
  std::span<const float> factors;  ///< By which each channel will be multiplied, and its weights divided.
  std::span<const float> means;    ///< Of each channel, before that.
  std::span<const float> least_scales;
};

/// Rounds each weight once, however many layers and copies of the model ask for it.
class ByteWeights {
 public:
  explicit ByteWeights(const Threads& threads) : threads_(threads) {}

  const ByteWeight& of(const Layer& layer, const ByteInputs& inputs = {});

 private:
  Threads threads_;
  std::map<std::pair<const Weight*, bool>, ByteWeight> rounded_;
};

/// Replaces a table by one of bytes, from which only the rows that are read are widened.
void write_byte_table(LayerWriter& w, const ByteWeight& table);

}  // namespace tensorgraft::quantise
