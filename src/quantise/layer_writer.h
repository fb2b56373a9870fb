#pragma once

#include <string>
#include <unordered_map>

#include "ops/emitter.h"
#include "quantise/layers.h"

namespace tensorgraft::quantise {

/// A model whose layers are being replaced. It holds each new weight once, however many layers read it.
class Rewriting {
 public:
  explicit Rewriting(Model& model);

  int opset() const { return opset_; }
  Value* weight(const WeightPtr& weight, const std::string& name, Block& reader);
  /// Makes the model import version 1 of the domain.
  void import(std::string_view domain);

 private:
  Model& model_;
  int opset_;
  std::unordered_map<const Weight*, Value*> weights_;
};

/// Emits what takes a layer's place, under the model's own opset. The arithmetic is in float32.
class LayerWriter {
 public:
  LayerWriter(Rewriting& rewriting, const Layer& layer);

  const Layer& layer() const { return layer_; }
  int opset() const { return rewriting_.opset(); }

  Value* operator()(std::string_view type, const Values& inputs, Attributes attributes = {});
  Values multiple(std::string_view type, const Values& inputs, size_t outputs, Attributes attributes = {});
  /// The node that does the layer's work, and so gets its name.
  Value* product(std::string_view type, const Values& inputs, Attributes attributes = {},
                 std::string_view domain = "");

  /// Named after the layer's own weight, with this ending.
  Value* weight(const WeightPtr& weight, std::string_view ending);
  Value* constant(Tensor tensor) { return e_.constant(std::move(tensor)); }
  Value* scalar(double value, DType dtype = DType::kFloat32) { return e_.scalar(value, dtype); }
  Value* ints(const Ints& values) { return e_.ints(values); }

  /// An operand of the layer as float32. Null stays null.
  Value* floats(Value* operand);
  /// `sums` plus the layer's bias, or another in its place.
  Value* with_bias(Value* sums, Value* bias = nullptr);
  /// Gives the layer's readers this in place of its result.
  void finish(Value* result);

 private:
  Rewriting& rewriting_;
  const Layer& layer_;
  Emitter e_;
};

/// The shape under which a list of the layer's channels is broadcast along them.
Shape channel_shape(const Layer& layer, int64_t channels);

}  // namespace tensorgraft::quantise
