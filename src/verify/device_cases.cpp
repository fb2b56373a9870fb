// Sizes are just past the edges of tiles, and as small as reaches the kernel, since a simulator runs them
// too.

#include <cmath>

#include "core/arrays/shape.h"
#include "core/fail.h"
#include "verify/device_check.h"

namespace tensorgraft {
namespace {

using enum DType;

const std::string kOwn = "tensorgraft";
const std::string kMicrosoft = "com.microsoft";

/// Weights that keep a product's results at the size of its operands.
ValueRef layer(Sketch& s, const ValueRef& x, int64_t depth, int64_t columns) {
  return ops::matmul(x, s.weight({depth, columns}, 2 / std::sqrt(depth)));
}

template <int64_t rows, int64_t depth, int64_t columns>
void dense(Sketch& s) {
  const ValueRef sum = layer(s, s.input({rows, depth}), depth, columns) + s.weight({columns});
  s.output(sum + s.input({rows, columns}));
}

template <int64_t rows, int64_t depth, int64_t columns>
void activated(Sketch& s) {
  s.output(s.node("Tanh", {layer(s, s.input({rows, depth}), depth, columns) + s.weight({columns})}));
}

template <int64_t rows, int64_t depth, int64_t columns>
void batched(Sketch& s) {
  s.output(ops::matmul(s.node("Transpose", {s.input({2, depth, rows})}, {{"perm", Ints{0, 2, 1}}}),
                       s.input({2, depth, columns})));
}

void unaligned_product(Sketch& s) {
  const ValueRef x = ops::index(s.input({256, 257}), {ops::Slice(), ops::Slice{.start = 1}});
  s.output(layer(s, x, 256, 256));
}

template <int64_t rows>
void four_bits(Sketch& s) {
  const Arguments inputs = {s.input({rows, 96}), s.weight({67, 3, 16}, kUInt8, 0, 256),
                            s.weight({67, 3}, 0.1), s.weight({67, 2}, kUInt8, 0, 256)};
  s.outputs(1, "MatMulNBits", inputs, {{"K", 96}, {"N", 67}, {"bits", 4}, {"block_size", 32}}, kMicrosoft);
}

void integer_product(Sketch& s) {
  const auto quantised = s.builder().node("DynamicQuantizeLinear", {s.input({17, 530})}, {}, 3);
  s.output(quantised[1]);
  s.output(quantised[2]);
  const ValueRef codes = s.input({17, 40}, kUInt8, 0, 256);
  s.outputs(1, "MatMulInteger", {codes, s.weight({40, 67}, kInt8, -128, 128), s.weight({}, kUInt8, 0, 256)});
}

template <int64_t channels, int64_t kernel, int64_t groups = 1>
void convolution(Sketch& s) {
  const Arguments inputs = {s.input({1, channels, 11, 14}),
                            s.weight({12, channels / groups, kernel, kernel}, 0.3), s.weight({12})};
  const AttributeMap attributes = {
      {"group", groups}, {"pads", Ints(4, kernel / 2)}, {"strides", Ints{1, kernel > 1 ? 2 : 1}}};
  s.output(s.node("LeakyRelu", {s.node("Conv", inputs, attributes)}));
}

void volume_convolution(Sketch& s) {
  s.outputs(1, "Conv", {s.input({1, 4, 4, 5, 6}), s.weight({9, 4, 2, 3, 2})}, {{"dilations", Ints{1, 1, 2}}});
}

void transposed_convolution(Sketch& s) {
  s.outputs(1, "ConvTranspose", {s.input({1, 8, 5, 6}), s.weight({8, 5, 3, 3}), s.weight({5})},
            {{"strides", Ints{2, 2}}, {"pads", Ints{1, 0, 0, 1}}});
}

template <int64_t queries, int64_t keys, int64_t value_size>
void masked_attention(Sketch& s) {
  s.outputs(1, "FusedAttention",
            {s.input({2, queries, 20}), s.input({1, 20, keys}), s.input({1, keys, value_size}),
             s.input({queries, keys})},
            {{"group", 2}, {"scale", 0.7}}, kOwn);
}

void causal_attention(Sketch& s) {
  const Shape shape = {1, 1, 70, 16};
  s.outputs(1, "Attention", {s.input(shape), s.input(shape), s.input(shape)},
            {{"is_causal", 1}, {"softcap", 2.0}});
}

void biased_attention(Sketch& s) {
  s.outputs(1, "FusedAttention",
            {s.input({9, 16}),
             s.input({16, 72}),
             s.input({72, 16}),
             {},
             s.input({9, 8}),
             s.input({9, 9}),
             s.input({9, 72}, kBool, 0, 2)},
            {}, kOwn);
}

void rotary(Sketch& s) {
  s.outputs(1, "RotaryEmbedding",
            {s.input({2, 3, 7, 8}), s.weight({20, 4}), s.weight({20, 4}), s.input({2, 7}, kInt64, 0, 20)});
}

void norms(Sketch& s) {
  s.outputs(1, "LayerNormalization", {s.input({5, 300}), s.weight({300}), s.weight({300})});
  s.outputs(1, "RMSNormalization", {s.input({37, 20}), s.weight({20})});
  s.outputs(1, "InstanceNormalization", {s.input({2, 3, 5, 7}), s.weight({3}), s.weight({3})});
}

void softmaxes(Sketch& s) {
  s.outputs(1, "Softmax", {s.input({3, 1100})});
  s.outputs(1, "LogSoftmax", {s.input({50, 9})}, {{"axis", 0}});
}

void reductions(Sketch& s) {
  const ValueRef x = s.input({7, 300});
  s.outputs(1, "ReduceMean", {x, Ints{0}});
  s.outputs(1, "ReduceL2", {x, Ints{1}});
  s.outputs(1, "ReduceMax", {x, Ints{1}});
}

void selections(Sketch& s) {
  const ValueRef x = s.input({3, 700});
  s.outputs(2, "TopK", {x, Ints{5}});
  s.outputs(1, "ArgMax", {x}, {{"axis", 0}});
}

void elementwise(Sketch& s) {
  const ValueRef x = s.input({5, 67});
  const ValueRef y = s.node("Sigmoid", {x * s.weight({67})}) + s.node("Erf", {s.input({5, 1})});
  s.output(s.node("Where", {s.input({5, 67}, kBool, 0, 2), y, s.node("Sqrt", {s.node("Abs", {x})})}));
}

void pooling(Sketch& s) {
  const ValueRef x = s.input({1, 5, 9, 11});
  const AttributeMap window = {{"kernel_shape", Ints{3, 3}}, {"strides", Ints{2, 2}}, {"pads", Ints(4, 1)}};
  s.outputs(1, "MaxPool", {x}, window);
  s.outputs(1, "AveragePool", {x}, window);
}

void resizing(Sketch& s) {
  s.outputs(1, "Resize", {s.input({1, 3, 7, 9}), {}, {}, Ints{1, 3, 12, 5}}, {{"mode", "linear"}});
}

void movement(Sketch& s) {
  const ValueRef x = s.input({35, 40});
  s.outputs(1, "Gather", {x, s.input({2, 9}, kInt64, -35, 35)});
  s.outputs(1, "GatherND", {x, s.input({5, 2}, kInt64, -30, 30)});
  s.outputs(1, "Concat", {x, s.node("Transpose", {s.input({40, 33})})}, {{"axis", 0}});
  s.outputs(1, "Pad", {x, Ints{1, 2, 0, 3}}, {{"mode", "reflect"}});
}

void expert_gate(Sketch& s) {
  const AttributeMap gate = {
      {"k", 2}, {"scoring", "softmax"}, {"groups", 4}, {"kept_groups", 2}, {"normalize", 1}};
  s.outputs(2, "MoeGate", {s.input({3, 40}), s.weight({40}, 0.01)}, gate, kOwn);
}

void experts(Sketch& s) {
  s.outputs(1, "Experts",
            {s.input({3, 12}),
             s.input({3, 2}),
             s.input({3, 2}, kInt64, 0, 8),
             s.weight({8, 10, 12}),
             {},
             s.weight({8, 12, 10})},
            {{"activation", "swish"}, {"alpha", 1.0}}, kOwn);
}

void recurrent(Sketch& s) {
  s.outputs(3, "LSTM", {s.input({3, 2, 5}), s.weight({2, 24, 5}), s.weight({2, 24, 6}), s.weight({2, 48})},
            {{"hidden_size", 6}, {"direction", "bidirectional"}});
}

template <int64_t size>
void several_steps(Sketch& s) {
  const ValueRef hidden = s.node("Softmax", {layer(s, s.input({size, size}), size, size) + s.weight({size})});
  s.output(layer(s, hidden, size, 3));
}

void decoder(Sketch& s) {
  constexpr int64_t kVocabulary = 50, kSize = 8;
  const Builder& b = s.builder();
  const ValueRef x = s.node(
      "Gather", {s.weight({kVocabulary, kSize}, 2), b.input("input_ids", kInt64, {"batch", "tokens"})});
  const auto head = [&] { return s.node("Unsqueeze", {layer(s, x, kSize, kSize), Ints{1}}); };
  const auto past = [&](const char* kind) {
    return b.input(fmt::format("past_key_values.0.{}", kind), kFloat32, {"batch", 1, "past", kSize});
  };
  const auto attended =
      b.node("Attention", {head(), head(), head(), {}, past("key"), past("value")}, {{"is_causal", 1}}, 3);
  b.output("logits", layer(s, s.node("Squeeze", {attended[0], Ints{1}}), kSize, kVocabulary));
  b.output("present.0.key", attended[1]);
  b.output("present.0.value", attended[2]);
}

}  // namespace

std::vector<DeviceCase> device_cases() {
  using P = Precision;
  return {
      {"product", dense<67, 37, 70>},
      {"product of one row", activated<1, 300, 35>},
      {"product of a few rows", dense<5, 70, 35>},
      {"product, deep", activated<9, 260, 10>},
      {"product, batched", batched<17, 21, 19>},
      {"product, float16", dense<67, 40, 70>, kFloat16},
      {"product, bfloat16", dense<17, 37, 19>, kBFloat16},
      {"product, rounded to float16", activated<17, 37, 19>, kFloat32, P::kFloat16},
      {"product, 4 bits", four_bits<17>},
      {"product of one row, 4 bits", four_bits<1>},
      {"product, 8 bits", integer_product},
      {"large product", dense<257, 256, 264>},
      {"large product, activated", activated<257, 256, 264>},
      {"large product, batched", batched<200, 208, 216>},
      {"large product, unaligned", unaligned_product},
      {"large product, tall tiles", dense<513, 7, 4097>},
      {"large product, tall tiles, float16", dense<513, 7, 4097>, kFloat16},
      {"large product, float16", dense<257, 256, 264>, kFloat16},
      {"large product, rounded to bfloat16", dense<257, 256, 264>, kFloat32, P::kBFloat16},
      {"large product, rounded to TF32", dense<257, 256, 264>, kFloat32, P::kTF32},
      {"convolution", convolution<8, 3>},
      {"convolution, first layer", convolution<3, 3>},
      {"convolution, pointwise", convolution<8, 1>},
      {"convolution, depthwise", convolution<12, 3, 12>},
      {"convolution, float16", convolution<8, 3>, kFloat16},
      {"convolution, three axes", volume_convolution},
      {"convolution, transposed", transposed_convolution},
      {"attention", masked_attention<66, 70, 20>},
      {"attention, wide values", masked_attention<5, 33, 72>},
      {"attention, causal", causal_attention},
      {"attention, factored bias", biased_attention},
      {"attention, one query", masked_attention<1, 300, 20>},
      {"attention, float16", masked_attention<9, 70, 20>, kFloat16},
      {"attention, wide values, bfloat16", masked_attention<5, 33, 72>, kBFloat16},
      {"rotary embedding", rotary},
      {"norms", norms},
      {"softmax", softmaxes},
      {"reductions", reductions},
      {"TopK and ArgMax", selections},
      {"elementwise", elementwise},
      {"elementwise, float16", elementwise, kFloat16},
      {"pooling", pooling},
      {"resizing", resizing},
      {"gathering and copying", movement},
      {"expert gate", expert_gate},
      {"experts", experts},
      {"LSTM", recurrent},
      {.name = "replay", .build = several_steps<12>, .runs = 3},
      {.name = "large replay", .build = several_steps<256>, .runs = 3},
      {.name = "decoding with a cache in pieces", .build = decoder, .generates = true},
  };
}

}  // namespace tensorgraft
