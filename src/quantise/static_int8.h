#pragma once

// Int8 layers whose inputs have fixed scales, written as QuantizeLinear and DequantizeLinear around the usual
// operators. Only what a layer reads is rounded, and what a convolution adds to a residual stream.

#include <map>
#include <memory>

#include "quantise/byte_weights.h"
#include "quantise/job.h"
#include "quantise/ranges.h"

namespace tensorgraft::quantise {

/// How a value that layers read is rounded.
struct CalibratedInput {
  Coding coding;
  std::vector<float> factors;  ///< By which its channels are multiplied first. There may be none.
  std::vector<float> means;
};

/// Both are by the number of the layer. One that no sample reaches has no entry.
struct Calibration {
  std::map<size_t, std::shared_ptr<const CalibratedInput>> inputs;
  /// For the layers whose results are rounded too.
  std::map<size_t, Coding> results;
};

Calibration calibrate(const Model& model, const Layers& layers, const Job& job);

/// Replaces the layers of one model, in their order.
class StaticWriter {
 public:
  void write(LayerWriter& w, const Calibration& calibration, ByteWeights& weights);
  /// To be called after the last layer.
  void finish();

 private:
  Value* rounded_input(LayerWriter& w, const CalibratedInput& input);

  std::map<std::pair<const Value*, const CalibratedInput*>, Value*> rounded_;
  /// Each Mul by factors, and whether it is of an image.
  std::vector<std::pair<Node*, bool>> multiplications_;
  /// The QuantizeLinear of each image.
  std::vector<std::pair<Node*, Coding>> images_;
};

}  // namespace tensorgraft::quantise
