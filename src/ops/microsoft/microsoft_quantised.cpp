// What ONNX Runtime's quantiser writes in its own domain. Each operator is defined by standard ones, mostly
// as a QDQ group, so that both of the quantiser's formats come to the same steps.

#include "ops/expansion.h"
#include "ops/fused/attention_parts.h"
#include "ops/registry.h"

namespace tensorgraft {
namespace {

Value* required(const Expansion& e, size_t input) {
  if (!e.has_input(input))
    fail(ErrorKind::kInvalidModel, "input {} of {} cannot be left out", input, e.op().type);
  return e.input(input);
}

/// A scale or zero point of a whole tensor, or null.
Value* single(Expansion& e, size_t input) {
  if (!e.has_input(input)) return nullptr;
  if (differ(product(e.shape(input)), 1))
    fail("input {} must have one element but is {}", input, e.input(input)->type.text());
  return e.rank(input) == 0 ? e.input(input) : e("Reshape", {e.input(input), e.ints({})});
}

/// The floats of an input that is followed by its scale and its zero point.
Value* decoded(Expansion& e, size_t input) {
  required(e, input + 1);
  return e("DequantizeLinear", {required(e, input), single(e, input + 1), single(e, input + 2)});
}

/// Without a zero point, the result has the element type of the input `like`.
void set_coded_output(Expansion& e, Value* y, size_t scale, size_t like = 0) {
  required(e, scale);
  Value* zero = e.has_input(scale + 1) ? single(e, scale + 1) : e.scalar(0, e.dtype(like));
  e.set_output(0, e("QuantizeLinear", {y, single(e, scale), zero}));
}

std::string_view float_operator(const Expansion& e) {
  return std::string_view(e.op().type).substr(std::string_view("QLinear").size());
}

Attributes without(Attributes attributes, std::string_view name) {
  std::erase_if(attributes, [&](const Attribute& attribute) { return attribute.name == name; });
  return attributes;
}

void expand_standard(Expansion& e) {
  e.set_output(0, e(e.op().type, {e.input(0), e.input(1), e.input(2)}, e.node().attributes));
}

void expand_unary(Expansion& e) {
  set_coded_output(e, e(float_operator(e), {decoded(e, 0)}, e.node().attributes), 3);
}

void expand_binary(Expansion& e) {
  set_coded_output(e, e(float_operator(e), {decoded(e, 0), decoded(e, 3)}), 6);
}

/// Moves the channels of an image that has them last to the second axis, or back.
Value* moved_channels(Expansion& e, Value* x, bool is_back) {
  if (!e.get_bool("channels_last")) return x;
  const int rank = e.rank(0);
  Ints order = {0};
  if (!is_back) order.push_back(rank - 1);
  for (int axis = 1; axis < rank - 1; ++axis) order.push_back(axis + (is_back ? 1 : 0));
  if (is_back) order.push_back(1);
  return e("Transpose", {x}, {{"perm", order}});
}

void expand_pool(Expansion& e) {
  Value* pooled = e(float_operator(e), {moved_channels(e, decoded(e, 0), false)},
                    without(e.node().attributes, "channels_last"));
  set_coded_output(e, moved_channels(e, pooled, true), 3);
}

void expand_convolution(Expansion& e) {
  Values inputs = {moved_channels(e, e.input(), false)};
  for (size_t i = 1; i < e.input_count(); ++i) inputs.push_back(e.input(i));
  e.set_output(
      0, moved_channels(e, e("QLinearConv", inputs, without(e.node().attributes, "channels_last")), true));
}

void expand_reduce_mean(Expansion& e) {
  set_coded_output(
      e, e("ReduceMean", {decoded(e, 0), e.ints(e.get_ints("axes"))}, {{"keepdims", e.get_int("keepdims")}}),
      3);
}

void expand_softmax(Expansion& e) {
  const OpId softmax = {"", "Softmax", e.get_int("opset") < 13 ? 11 : 13};
  set_coded_output(e, e.add(softmax, {decoded(e, 0)}, 1, {{"axis", e.get_int("axis")}})->output(), 3);
}

void expand_where(Expansion& e) {
  set_coded_output(e, e("Where", {e.input(), decoded(e, 1), decoded(e, 4)}), 7);
}

void expand_concat(Expansion& e) {
  Values parts;
  for (size_t input = 2; input < e.input_count(); input += 3) parts.push_back(decoded(e, input));
  set_coded_output(e, e("Concat", parts, {{"axis", e.get_int("axis")}}), 0);
}

void expand_gemm(Expansion& e) {
  enum Input { kA, kAScale, kAZero, kB, kBScale, kBZero, kBias, kScale, kZero };
  const auto matrix = [&](Input input, const char* flag) {
    shape_of_rank(e.input(input), 2, input == kA ? "A" : "B");
    return e.get_bool(flag) ? e("Transpose", {e.input(input)}) : e.input(input);
  };
  Value* sums =
      e("MatMulInteger", {matrix(kA, "transA"), matrix(kB, "transB"), single(e, kAZero), e.input(kBZero)});
  if (e.has_input(kBias)) sums = e("Add", {sums, e.input(kBias)});
  Value* scale = e("Mul", {single(e, kAScale), e.input(kBScale)});
  if (e.get_float("alpha") != 1) scale = e("Mul", {scale, e.scalar(e.get_float("alpha"), DType::kFloat32)});
  Value* y = e("Mul", {e.cast(sums, DType::kFloat32), scale});
  if (e.has_input(kScale) != e.has_input(kZero))
    fail(ErrorKind::kInvalidModel, "y_scale and y_zero_point must be given together");
  e.has_input(kScale) ? set_coded_output(e, y, kScale) : e.set_output(0, y);
}

void expand_attention(Expansion& e) {
  enum Input { kInput, kWeight, kBias, kScale, kWeightScale, kMask, kZero, kWeightZero, kPast };
  refuse(e, e.get_bool("do_rotary"), "do_rotary");
  refuse(e, e.get_bool("past_present_share_buffer"), "past_present_share_buffer");
  shape_of_rank(e.input(kInput), 3, "the input");
  const int64_t hidden = shape_of_rank(e.input(kWeight), 2, "the weight")[1].value() / 3;
  Value* projected = e.add({std::string(kMicrosoftDomain), "MatMulIntegerToFloat", 1},
                           {e.input(kInput), e.input(kWeight), single(e, kScale), e.input(kWeightScale),
                            single(e, kZero), e.input(kWeightZero), e.input(kBias)})
                         ->output();
  Values inputs = e.multiple("Split", {projected, e.ints(Ints(3, hidden))}, 3, {{"axis", -1}});
  inputs.insert(inputs.end(), {nullptr, e.input(kMask), nullptr});
  for (int i = 0; i < 2 && e.has_input(kPast); ++i) {
    shape_of_rank(e.input(kPast), 5, "past");
    inputs.push_back(e("Gather", {e.input(kPast), e.integer(i)}));
  }
  const Node* attention =
      e.add({std::string(kMicrosoftDomain), "MultiHeadAttention", 1}, inputs, e.has_output(1) ? 3 : 1,
            without(without(e.node().attributes, "do_rotary"), "past_present_share_buffer"));
  e.set_output(0, attention->output(0));
  if (!e.has_output(1)) return;
  e.set_output(1,
               e("Concat", {unsqueeze(e, attention->output(1), {0}), unsqueeze(e, attention->output(2), {0})},
                 {{"axis", 0}}));
}

/// The weights are [directions, inputs, gates], with a scale for each direction or for each of its gates.
void expand_lstm(Expansion& e) {
  constexpr size_t kLstmInputs = 8;
  Values inputs(kLstmInputs);
  for (size_t i = 0; i < kLstmInputs; ++i) inputs[i] = e.input(i);
  for (const size_t weight : {1, 2}) {
    const auto spread = [&](size_t input) {
      return e("Reshape", {e.cast(required(e, input), DType::kFloat32), e.ints({0, 1, -1})});
    };
    const size_t scale = kLstmInputs + 2 * (weight - 1);
    shape_of_rank(e.input(weight), 3, weight == 1 ? "W" : "R");
    Value* centred = e("Sub", {e.cast(e.input(weight), DType::kFloat32), spread(scale + 1)});
    inputs[weight] = transposed(e, e("Mul", {centred, spread(scale)}));
  }
  const Values results = e.multiple("LSTM", inputs, e.output_count(), e.node().attributes);
  for (size_t i = 0; i < results.size(); ++i) e.set_output(i, results[i]);
}

}  // namespace

void add_microsoft_quantised(Registry& registry) {
  constexpr Op::Kind kFloats{'F'};
  constexpr Op::Kind kStrings{'S'};
  const auto op = [](const char* type) { return Op(type, kMicrosoftDomain); };
  const auto unary = [&](const char* type) {
    return op(type).inputs("x x_scale x_zero_point? y_scale y_zero_point?").expand(expand_unary);
  };
  registry.add(
      op("QuantizeLinear").inputs("x y_scale y_zero_point?").attribute("axis", 1).expand(expand_standard));
  registry.add(
      op("DequantizeLinear").inputs("x x_scale x_zero_point?").attribute("axis", 1).expand(expand_standard));
  registry.add(unary("QLinearSigmoid"));
  registry.add(unary("QLinearLeakyRelu").attribute("alpha", 0.01));
  registry.add(op("QLinearSoftmax")
                   .inputs("x x_scale x_zero_point? y_scale y_zero_point")
                   .attribute("axis", -1)
                   .required("opset", Op::kInt)
                   .expand(expand_softmax));
  registry.add(op("QLinearReduceMean")
                   .inputs("data data_scale data_zero_point? reduced_scale reduced_zero_point?")
                   .outputs("reduced")
                   .required("axes", Op::kInts)
                   .required("keepdims", Op::kInt)
                   .expand(expand_reduce_mean));
  registry.add(op("QLinearGlobalAveragePool")
                   .inputs("x x_scale x_zero_point y_scale y_zero_point")
                   .attribute("channels_last", 0)
                   .expand(expand_pool));
  registry.add(unary("QLinearAveragePool")
                   .required("kernel_shape", Op::kInts)
                   .optional("strides", Op::kInts)
                   .optional("pads", Op::kInts)
                   .attribute("auto_pad", "NOTSET")
                   .attribute("ceil_mode", 0)
                   .attribute("count_include_pad", 0)
                   .attribute("channels_last", 0)
                   .expand(expand_pool));
  for (const char* type : {"QLinearAdd", "QLinearMul"}) {
    registry.add(op(type)
                     .inputs("a a_scale a_zero_point? b b_scale b_zero_point? c_scale c_zero_point?")
                     .outputs("c")
                     .expand(expand_binary));
  }
  registry.add(op("QLinearWhere")
                   .inputs("condition x x_scale x_zero_point y y_scale y_zero_point z_scale z_zero_point")
                   .outputs("z")
                   .expand(expand_where));
  registry.add(op("QLinearConcat")
                   .inputs("y_scale y_zero_point inputs", Op::kAny)
                   .required("axis", Op::kInt)
                   .expand(expand_concat));
  registry.add(op("QLinearConv")
                   .inputs("x x_scale x_zero_point w w_scale w_zero_point y_scale y_zero_point b?")
                   .optional("kernel_shape", Op::kInts)
                   .optional("strides", Op::kInts)
                   .optional("dilations", Op::kInts)
                   .optional("pads", Op::kInts)
                   .attribute("auto_pad", "NOTSET")
                   .attribute("group", 1)
                   .attribute("channels_last", 0)
                   .expand(expand_convolution));
  registry.add(op("QGemm")
                   .inputs("a a_scale a_zero_point b b_scale b_zero_point c? y_scale? y_zero_point?")
                   .attribute("alpha", 1.0)
                   .attribute("transA", 0)
                   .attribute("transB", 0)
                   .expand(expand_gemm));
  registry.add(op("QAttention")
                   .inputs("input weight bias input_scale weight_scale mask_index? input_zero_point? "
                           "weight_zero_point? past?")
                   .outputs("output", 2)
                   .required("num_heads", Op::kInt)
                   .attribute("scale", 0.0)
                   .attribute("unidirectional", 0)
                   .attribute("mask_filter_value", -10000.0)
                   .attribute("do_rotary", 0)
                   .attribute("past_present_share_buffer", 0)
                   .expand(expand_attention));
  registry.add(
      op("DynamicQuantizeLSTM")
          .inputs(
              "x w r b? sequence_lens? initial_h? initial_c? p? w_scale w_zero_point r_scale r_zero_point")
          .outputs("y? y_h? y_c?")
          .attribute("direction", "forward")
          .attribute("input_forget", 0)
          .optional("hidden_size", Op::kInt)
          .optional("clip", Op::kFloat)
          .optional("activations", kStrings)
          .optional("activation_alpha", kFloats)
          .optional("activation_beta", kFloats)
          .expand(expand_lstm));
}

}  // namespace tensorgraft
