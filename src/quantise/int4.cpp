// Weights in blocks of four bits, as ONNX Runtime's MatMulNBits and GatherBlockQuantized read them.

#include <cmath>
#include <numeric>

#include "core/arrays/convert.h"
#include "quantise/block_weights.h"
#include "quantise/byte_weights.h"
#include "quantise/observe.h"
#include "quantise/scheme.h"

namespace tensorgraft::quantise {
namespace {

/// Lets a runtime round the inputs to eight bits, in blocks too.
constexpr int kAccuracyLevel = 4;

/// The layers that multiply one value.
struct Readers {
  std::vector<const Layer*> layers;
  Correlations correlations;
};

std::vector<Readers> group_by_input(const Layers& layers) {
  std::vector<Readers> groups;
  std::map<std::pair<const Value*, int64_t>, size_t> positions;
  for (const Layer& layer : layers) {
    // What makes up for an error in one layer would be an error in another that shares the weight.
    if (layer.kind != Layer::kProduct || layer.shares_weight) continue;
    const auto [entry, is_new] = positions.try_emplace({layer.input(), layer.rows.depth()}, groups.size());
    if (is_new) groups.push_back({{}, Correlations(layer.rows.depth(), kBlockSize)});
    groups[entry->second].layers.push_back(&layer);
  }
  return groups;
}

/// Where a norm makes the layer's input, its gains hint at which channels will be large. Otherwise empty.
std::vector<float> importance_by_norm(const Layer& layer) {
  // A small gain may only be there to tame a huge channel.
  constexpr double kLeastImportance = 0.2;
  const Node* norm = layer.input()->producer();
  if (norm == nullptr || layer.input()->index() != 0 || !norm->op.type.ends_with("Normalization")) return {};
  const Value* gains = norm->input(norm->op.type.starts_with("Skip") ? 2 : 1);
  if (gains == nullptr || !gains->constant() || gains->constant()->size() != layer.rows.depth()) return {};
  std::vector<float> squares = to_vector<float>(gains->constant()->tensor());
  for (float& square : squares) square *= square;
  const double mean =
      std::accumulate(squares.begin(), squares.end(), 0.0) / static_cast<double>(squares.size());
  if (!(mean > 0 && std::isfinite(mean))) return {};
  for (float& square : squares) square = static_cast<float>(square / mean + kLeastImportance);
  return squares;
}

class Int4 final : public Scheme {
 public:
  Int4(const Model& model, const Layers& layers, const Job& job) : job_(job), bytes_(job.threads()) {
    for (const Layer& layer : layers) {
      if (layer.kind == Layer::kProduct) importance_[layer.rows.key()] = importance_by_norm(layer);
    }
    if (job.sample_count() == 0) return;
    // The samples run once for each batch of layers whose correlations fit in this.
    const uint64_t room = std::max<uint64_t>(stored_bytes(model) / 4, 400 << 20);
    std::vector<Readers> batch;
    uint64_t taken = 0;
    for (Readers& group : group_by_input(layers)) {
      taken += group.correlations.bytes();
      batch.push_back(std::move(group));
      if (taken < room) continue;
      round_by_samples(model, std::exchange(batch, {}));
      taken = 0;
    }
    if (!batch.empty()) round_by_samples(model, std::move(batch));
  }

  std::string obstacle(const Layer& layer) const override {
    return layer.kind == Layer::kOther ? "it has no form in integers" : "";
  }

  bool has_middle() const override { return true; }

  std::string precision(const Layer& layer, Width width) const override {
    return width == Width::kNarrow && has_blocks(layer) ? "int4" : "int8";
  }

  void write(Model& copy, const Layers& layers, std::span<const Width> widths) override {
    Rewriting rewriting(copy);
    for (const Layer& layer : layers) {
      const Width width = widths[layer.number];
      if (width == Width::kOriginal) continue;
      job_.show("Rounding weights", layer.number, widths.size());
      LayerWriter w(rewriting, layer);
      if (layer.kind == Layer::kConv) {
        write_conv(w, bytes_.of(layer));
      } else if (layer.kind == Layer::kProduct) {
        write_product(w, blocks_of(layer, width));
      } else if (width == Width::kNarrow && has_blocks(layer)) {
        write_table(w, blocks_of(layer, width));
      } else {
        write_byte_table(w, bytes_.of(layer));
      }
    }
  }

 private:
  static bool has_blocks(const Layer& layer) {
    return layer.kind == Layer::kProduct ||
           (layer.kind == Layer::kTable && layer.rows.depth() % kBlockSize == 0);
  }

  void round_by_samples(const Model& model, std::vector<Readers> groups) {
    Values values;
    for (const Readers& group : groups) values.push_back(group.layers[0]->input());
    const auto record = [&](size_t i, const Tensor& x) {
      expect_finite(x);
      groups[i].correlations.add(x, job_.threads());
    };
    Observer(model, values, record, job_).run_samples("Finding correlations");
    for (size_t i = 0; i < groups.size(); ++i) {
      job_.show("Rounding weights", i, groups.size());
      const Readers group = std::move(groups[i]);
      const std::vector<Feedback> feedback = group.correlations.feedback(job_.threads());
      for (const Layer* layer : group.layers)
        blocks_[{layer->rows.key(), Width::kNarrow}] =
            round_to_nibbles(layer->rows, feedback, {}, job_.threads());
    }
  }

  BlockWeight& blocks_of(const Layer& layer, Width width) {
    BlockWeight& weight = blocks_[{layer.rows.key(), width}];
    if (weight.codes) return weight;
    weight = width == Width::kNarrow
                 ? round_to_nibbles(layer.rows, {}, importance_[layer.rows.key()], job_.threads())
                 : round_to_bytes(layer.rows, job_.threads());
    // A table has its codes in rows. A product that shares them reshapes them.
    if (width == Width::kNarrow && has_blocks(layer) &&
        (layer.kind == Layer::kTable || layer.shares_weight)) {
      const Shape rows = {layer.rows.outputs(), weight.codes->size() / layer.rows.outputs()};
      weight.codes = make_weight(weight.codes->tensor().reshaped(rows));
    }
    return weight;
  }

  static void write_product(LayerWriter& w, const BlockWeight& weight) {
    const WeightRows& rows = w.layer().rows;
    const std::string type = fmt::format("int{}", weight.bits);
    Value* codes = w.weight(weight.codes, type);
    if (weight.codes->shape().size() == 2)
      codes = w("Reshape", {codes, w.ints({rows.outputs(), weight.scales->shape()[1], kBlockSize / 2})});
    const Values inputs = {w.floats(w.layer().input()), codes, w.weight(weight.scales, type + "_scales"),
                           weight.zeros ? w.weight(weight.zeros, type + "_zeros") : nullptr};
    const Attributes attributes = {{"K", rows.depth()},
                                   {"N", rows.outputs()},
                                   {"bits", weight.bits},
                                   {"block_size", kBlockSize},
                                   {"accuracy_level", kAccuracyLevel}};
    w.finish(w.with_bias(w.product("MatMulNBits", inputs, attributes, kMicrosoftDomain)));
  }

  static void write_table(LayerWriter& w, const BlockWeight& weight) {
    const Values inputs = {w.weight(weight.codes, "int4"), w.layer().input(),
                           w.weight(weight.scales, "int4_scales"), w.weight(weight.zeros, "int4_zeros")};
    const Attributes attributes = {
        {"bits", 4}, {"block_size", kBlockSize}, {"gather_axis", 0}, {"quantize_axis", 1}};
    w.finish(w.product("GatherBlockQuantized", inputs, attributes, kMicrosoftDomain));
  }

  /// No convolution reads blocks, so its filters are only stored in bytes.
  static void write_conv(LayerWriter& w, const ByteWeight& weight) {
    const Layer& layer = w.layer();
    Shape shape = channel_shape(layer, layer.rows.outputs());
    shape.push_back(1);
    Value* filters = w("Mul", {w("Cast", {w.weight(weight.codes, "int8")}, {{"to", DType::kFloat32}}),
                               w.constant(Tensor::of(shape, weight.scales))});
    w.finish(w.product("Conv", {w.floats(layer.input()), filters, w.floats(layer.bias())},
                       layer.node->attributes));
  }

  const Job& job_;
  ByteWeights bytes_;
  std::map<std::pair<const Weight*, bool>, std::vector<float>> importance_;
  std::map<std::pair<std::pair<const Weight*, bool>, Width>, BlockWeight> blocks_;
};

}  // namespace

std::unique_ptr<Scheme> int4_scheme(const Model& model, const Layers& layers, const Job& job) {
  return std::make_unique<Int4>(model, layers, job);
}

}  // namespace tensorgraft::quantise
