// Int8 layers. Those that the samples have calibrated are static, and the others find their scales as they
// run.

#include <cfloat>

#include "quantise/scheme.h"
#include "quantise/static_int8.h"
#include "rewrite/operands.h"

namespace tensorgraft::quantise {
namespace {

/// An activation in uint8, with what turns it back.
struct Codes {
  Value* codes = nullptr;
  Value* scale = nullptr;
  Value* zero = nullptr;
};

/// A scale for each row keeps a token with huge values from costing the others their precision, and a row's
/// result from depending on the rest of its batch.
Codes codes_by_row(LayerWriter& w) {
  constexpr int kOpsetWithAxesAsInput = 18;
  const bool is_rectified = made_by(w.layer().input(), "Relu") != nullptr;
  Value* x = w.floats(w.layer().input());
  Value* sizes = w("Abs", {x});
  Value* largest = w.opset() < kOpsetWithAxesAsInput ? w("ReduceMax", {sizes}, {{"axes", Ints{-1}}})
                                                     : w("ReduceMax", {sizes, w.ints({-1})});
  Value* step =
      w("Max", {w("Mul", {largest, w.scalar(1.0 / (is_rectified ? 255 : 127))}), w.scalar(FLT_MIN)});
  Value* zero = w.scalar(is_rectified ? 0 : 128, DType::kUInt8);
  return {w("QuantizeLinear", {w("Div", {x, step}), w.scalar(1), zero}), step, zero};
}

Codes codes_of_image(LayerWriter& w) {
  const Values results = w.multiple("DynamicQuantizeLinear", {w.floats(w.layer().input())}, 3);
  return {results[0], results[1], results[2]};
}

void write_dynamic(LayerWriter& w, const Codes& x, const ByteWeight& weight) {
  const Layer& layer = w.layer();
  const auto as_floats = [&](Value* sums) { return w("Cast", {sums}, {{"to", DType::kFloat32}}); };
  Value* codes = w.weight(weight.codes, "int8");
  Value* scales = w.constant(Tensor::of(channel_shape(layer, layer.rows.outputs()), weight.scales));
  if (layer.kind == Layer::kConv) {
    Value* both_scales = w("Mul", {x.scale, scales});
    Value* sums = w.product("ConvInteger", {x.codes, codes, x.zero}, layer.node->attributes);
    return w.finish(w.with_bias(w("Mul", {as_floats(sums), both_scales})));
  }
  if (!weight.is_transposed) codes = w("Transpose", {codes}, {{"perm", Ints{1, 0}}});
  Value* sums = w.product("MatMulInteger", {x.codes, codes, x.zero});
  w.finish(w.with_bias(w("Mul", {w("Mul", {as_floats(sums), scales}), x.scale})));
}

class Int8 final : public Scheme {
 public:
  Int8(const Model& model, const Layers& layers, const Job& job) : job_(job), weights_(job.threads()) {
    if (job.sample_count() > 0 && !job.options().dynamic) calibration_ = calibrate(model, layers, job);
  }

  std::string obstacle(const Layer& layer) const override {
    // Each two neighbours add under 2^15 to a sum.
    constexpr int64_t kDeepest = 1 << 17;
    constexpr int64_t kFewestChannels = 8;
    if (layer.kind == Layer::kOther) return "it has no form in integers";
    if (layer.kind != Layer::kTable && layer.rows.depth() > kDeepest)
      return "its sums might not fit in int32";
    const bool is_thin = layer.kind == Layer::kConv && layer.rows.group_channels() < kFewestChannels;
    return is_thin && !calibration_.inputs.contains(layer.number)
               ? "with so few channels it gains only from samples"
               : "";
  }

  std::string precision(const Layer& /*layer*/, Width /*width*/) const override { return "int8"; }

  void write(Model& copy, const Layers& layers, std::span<const Width> widths) override {
    Rewriting rewriting(copy);
    StaticWriter statically;
    std::map<std::pair<const Value*, Layer::Kind>, Codes> inputs;
    for (const Layer& layer : layers) {
      if (widths[layer.number] == Width::kOriginal) continue;
      job_.show("Rounding weights", layer.number, widths.size());
      LayerWriter w(rewriting, layer);
      if (layer.kind == Layer::kTable) {
        write_byte_table(w, weights_.of(layer));
      } else if (calibration_.inputs.contains(layer.number)) {
        statically.write(w, calibration_, weights_);
      } else {
        Codes& x = inputs[{layer.input(), layer.kind}];
        if (x.codes == nullptr) x = layer.kind == Layer::kConv ? codes_of_image(w) : codes_by_row(w);
        write_dynamic(w, x, weights_.of(layer));
      }
    }
    statically.finish();
  }

 private:
  const Job& job_;
  Calibration calibration_;
  ByteWeights weights_;
};

}  // namespace

std::unique_ptr<Scheme> int8_scheme(const Model& model, const Layers& layers, const Job& job) {
  return std::make_unique<Int8>(model, layers, job);
}

}  // namespace tensorgraft::quantise
