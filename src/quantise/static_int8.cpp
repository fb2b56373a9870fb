#include "quantise/static_int8.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "core/arrays/convert.h"
#include "ops/call.h"
#include "quantise/balance.h"
#include "quantise/fold_factors.h"
#include "quantise/observe.h"
#include "rewrite/operands.h"

namespace tensorgraft::quantise {
namespace {

/// A value to round, with the layers that read it along the same axis, or else the one that makes it.
struct Readers {
  std::vector<const Layer*> layers;
  const Layer* maker = nullptr;
  ChannelStatistics statistics;
  CalibratedInput input;
  std::optional<Histogram> histogram;
};

/// Rounds a value to codes and back, right where it is made.
Value* round_trip(Value* value, const Coding& coding, const std::string& label, int opset) {
  Block& block = value->block();
  Emitter e(block, value->producer() != nullptr ? value->producer()->next() : block.first_node(), "");
  Value* scale = e.scalar(coding.scale, DType::kFloat32);
  Value* zero = e.scalar(coding.zero, DType::kUInt8);
  for (const char* type : {"QuantizeLinear", "DequantizeLinear"}) {
    Node* node = e.add({"", type, opset}, {value, scale, zero});
    node->name = fmt::format("{}/{}", label, type);
    value = node->output();
  }
  return value;
}

/// Whether each element of the node's result is one of its inputs', picked in a way that rounding leaves
/// alone.
bool only_picks(const Node& node) {
  return (node.is("MaxPool") && node.outputs().size() == 1) || node.is("Concat") ||
         (node.is("Resize") && Call(node).get_string("mode") == "nearest");
}

/// If only its rounding reads the value, rounds what it is picked from in the same way. That changes no
/// result, and lets the picking be done on codes.
void round_sources(const Value& value, const Coding& coding, int opset) {
  std::vector<const Value*> pending = {&value};
  while (!pending.empty()) {
    Node* node = pending.back()->uses().size() == 1 ? pending.back()->producer() : nullptr;
    pending.pop_back();
    if (node == nullptr || !only_picks(*node)) continue;
    for (size_t i = 0; i < (node->is("Concat") ? node->inputs().size() : 1); ++i) {
      Value* source = node->input(i);
      if (source->uses().size() != 1 || source->constant() || made_by(source, "DequantizeLinear")) continue;
      node->set_input(i, round_trip(source, coding, node->label(), opset));
      pending.push_back(source);
    }
  }
}

/// Has the nodes beside a convolution read its codes too, so that the floats need never be stored.
void share_rounding(Value& image, Value* rounded) {
  for (const Use& use : std::vector(image.uses())) {
    const Node& node = *use.node;
    const bool is_pool = node.is("AveragePool") || node.is("GlobalAveragePool") || node.is("MaxPool");
    if (is_pool || node.is("Add") || node.is("Concat") || (node.is("Resize") && use.index == 0))
      use.node->set_input(use.index, rounded);
  }
}

Node* sole_reader(const Value& value) { return value.uses().size() == 1 ? value.uses()[0].node : nullptr; }

/// Whether the layer's result is only added to another image, on the way to a convolution. ONNX Runtime would
/// run such a layer in float32 if its result were not rounded.
bool joins_stream(const Layer& layer) {
  const Node* add =
      layer.kind == Layer::kConv && layer.dtype == DType::kFloat32 ? sole_reader(*layer.result()) : nullptr;
  if (add == nullptr || !add->is("Add") || add->input(0)->constant() || add->input(1)->constant())
    return false;
  const Node* next = sole_reader(*add->output());
  const Value* sum = (next != nullptr && (next->is("Relu") || next->is("Clip")) ? next : add)->output();
  return std::ranges::any_of(sum->uses(),
                             [](const Use& use) { return use.node->is("Conv") && use.index == 0; });
}

/// The coding of what a layer adds to a stream. Before a ReLU, a value that is too far below zero for the
/// other addend to lift can be clipped for nothing. `tops` has the greatest that each rounded value can be.
Coding addend_coding(const Readers& addend, const std::unordered_map<const Value*, double>& tops) {
  const Value* result = addend.maker->result();
  const Node& add = *sole_reader(*result);
  const Node* next = sole_reader(*add.output());
  const auto other = tops.find(add.input(add.input(0) == result ? 1 : 0));
  const Coding& coding = addend.input.coding;
  if (next == nullptr || !next->is("Relu") || other == tops.end()) return coding;
  // The lowest values matter so seldom that they need no margin either.
  const double low = std::max({coding.low(), -other->second, addend.statistics.whole().ends({}).first});
  return Coding::between(low, coding.high());
}

}  // namespace

Calibration calibrate(const Model& model, const Layers& layers, const Job& job) {
  std::vector<Readers> all;
  Values values;
  std::map<std::tuple<const Value*, Layer::Kind, int64_t>, size_t> positions;
  for (const Layer& layer : layers) {
    if (layer.kind != Layer::kProduct && layer.kind != Layer::kConv) continue;
    const auto [entry, is_new] =
        positions.try_emplace({layer.input(), layer.kind, layer.rows.channels()}, all.size());
    if (is_new) {
      all.push_back({.statistics = {layer.rows.channels(), layer.kind == Layer::kConv}});
      values.push_back(layer.input());
    }
    all[entry->second].layers.push_back(&layer);
    if (!joins_stream(layer)) continue;
    all.push_back({.maker = &layer, .statistics = {layer.rows.outputs(), true}});
    values.push_back(layer.result());
  }

  // The samples run once for the ranges, and once more if the method needs histograms.
  size_t sample = 0;
  const auto record = [&](size_t i, const Tensor& x) {
    expect_finite(x);
    if (sample < job.sample_count()) all[i].statistics.add(x, sample, job.sample_count());
    if (all[i].histogram) all[i].histogram->add(x);
  };
  const Observer observer(model, values, record, job);
  job.for_each_sample("Finding ranges", [&](size_t /*index*/, const Feeds& feeds) {
    observer.run(feeds);
    ++sample;
  });
  const std::string& method = job.options().ranges;
  const bool clips = method == "percentile" || method == "mse";
  for (size_t i = 0; i < all.size(); ++i) {
    job.show("Balancing channels", i, all.size());
    Readers& readers = all[i];
    if (readers.statistics.count == 0) continue;
    const Balance balance = balance_channels(readers.layers, readers.statistics, job.threads());
    const auto [low, high] = readers.statistics.whole().ends(balance.factors);
    const double margin = method == "margin" ? balance.margin : 1;
    readers.input = {Coding::between(low * margin, high * margin), balance.factors,
                     readers.statistics.means()};
    if (clips) readers.histogram.emplace(readers.statistics, balance.factors);
  }
  if (clips) observer.run_samples("Choosing scales");

  std::unordered_map<const Value*, double> tops;
  for (size_t i = 0; i < all.size(); ++i) {
    if (all[i].histogram) all[i].input.coding = all[i].histogram->coding(method);
    if (all[i].statistics.count > 0 && all[i].input.factors.empty())
      tops[values[i]] = all[i].input.coding.high();
  }
  Calibration calibration;
  for (Readers& readers : all) {
    if (readers.statistics.count == 0) continue;
    if (readers.maker != nullptr) calibration.results[readers.maker->number] = addend_coding(readers, tops);
    const auto input = std::make_shared<const CalibratedInput>(std::move(readers.input));
    for (const Layer* layer : readers.layers) calibration.inputs[layer->number] = input;
  }
  return calibration;
}

Value* StaticWriter::rounded_input(LayerWriter& w, const CalibratedInput& input) {
  const Layer& layer = w.layer();
  Value*& rounded = rounded_[{layer.input(), &input}];
  if (rounded != nullptr) return rounded;
  Value* x = w.floats(layer.input());
  if (!input.factors.empty()) {
    x = w("Mul", {x, w.constant(Tensor::of(channel_shape(layer, std::ssize(input.factors)), input.factors))});
    multiplications_.emplace_back(x->producer(), layer.kind == Layer::kConv);
  }
  rounded = round_trip(x, input.coding, layer.node->label(), w.opset());
  if (layer.kind == Layer::kConv) {
    share_rounding(*x, rounded);
    images_.push_back({rounded->producer()->input(0)->producer(), input.coding});
  }
  return rounded;
}

void StaticWriter::write(LayerWriter& w, const Calibration& calibration, ByteWeights& weights) {
  const Layer& layer = w.layer();
  const CalibratedInput& input = *calibration.inputs.at(layer.number);
  const int64_t outputs = layer.rows.outputs();
  Value* x = rounded_input(w, input);
  Value* bias = w.floats(layer.bias());
  const bool is_list = bias != nullptr && bias->constant() && bias->constant()->shape() == Shape{outputs};
  std::vector<float> biases =
      is_list ? to_vector<float>(bias->constant()->tensor()) : std::vector<float>(outputs);

  // Other runtimes round the bias to int32, in steps of the two scales' product.
  std::vector<float> least_scales(outputs);
  for (int64_t n = 0; n < outputs; ++n) {
    const float size = std::isfinite(biases[n]) ? std::abs(biases[n]) : 0;
    least_scales[n] = std::max(size * 0x1p-29F, 0x1p-100F) / input.coding.scale;
  }
  const bool corrects_bias =
      !layer.shares_weight && (is_list || (bias == nullptr && layer.kind == Layer::kConv));
  const ByteWeight& weight = weights.of(
      layer, {input.factors, corrects_bias ? input.means : std::span<const float>(), least_scales});
  if (!weight.drifts.empty()) {
    for (int64_t n = 0; n < outputs; ++n) biases[n] -= weight.drifts[n];
    bias = w.constant(Tensor::of({outputs}, biases));
  }

  Value* matrix = w("DequantizeLinear",
                    {w.weight(weight.codes, "int8"), w.constant(Tensor::of({outputs}, weight.scales)),
                     w.constant(Tensor::zeros(DType::kInt8, {outputs}))},
                    {{"axis", weight.is_transposed ? 1 : 0}});
  if (layer.kind == Layer::kConv) {
    Value* y = w.product("Conv", {x, matrix, bias}, layer.node->attributes);
    const auto coding = calibration.results.find(layer.number);
    return w.finish(coding != calibration.results.end()
                        ? round_trip(y, coding->second, layer.node->label() + "/result", w.opset())
                        : y);
  }
  if (layer.node->is("Gemm") && (bias == nullptr || is_list))
    return w.finish(w.product("Gemm", {x, matrix, bias}, {{"transB", !weight.is_transposed}}));
  if (!weight.is_transposed) matrix = w("Transpose", {matrix}, {{"perm", Ints{1, 0}}});
  w.finish(w.with_bias(w.product("MatMul", {x, matrix}), bias));
}

void StaticWriter::finish() {
  for (const auto& [mul, is_image] : multiplications_) fold_factors(*mul, is_image);
  for (const auto& [quantise, coding] : images_)
    round_sources(*quantise->input(0), coding, quantise->op.version);
}

}  // namespace tensorgraft::quantise
