#include "ops/microsoft/microsoft_parts.h"

#include <algorithm>

#include "ops/input_checks.h"

namespace tensorgraft {
namespace {

Value* activated(Expansion& e, Value* x) {
  if (!e.has("activation")) return x;
  choice_attribute(e, "activation",
                   {"Relu", "Tanh", "Sigmoid", "HardSwish", "LeakyRelu", "HardSigmoid", "Clip"});
  const std::string& type = e.get_string("activation");
  const size_t count = type == "LeakyRelu" ? 1 : type == "HardSigmoid" || type == "Clip" ? 2 : 0;
  if (count == 0) return e(type, {x});
  const std::vector<float>& given = e.get_floats("activation_params");
  if (given.size() != count) {
    fail(ErrorKind::kInvalidModel, "{} takes {} activation_params but has {}", type, count, given.size());
  }
  if (type == "Clip") return e(type, {x, e.scalar(given[0], x), e.scalar(given[1], x)});
  Attributes attributes = {{"alpha", given[0]}};
  if (count == 2) attributes.emplace_back("beta", given[1]);
  return e(type, {x}, std::move(attributes));
}

}  // namespace

Attributes attributes_among(const Call& call, std::initializer_list<std::string_view> names) {
  Attributes kept = call.node().attributes;
  std::erase_if(kept, [&](const Attribute& each) { return std::ranges::count(names, each.name) == 0; });
  return kept;
}

Attributes window_attributes(const Call& call) {
  return attributes_among(call, {"auto_pad", "ceil_mode", "count_include_pad", "dilations", "group",
                                 "kernel_shape", "output_padding", "pads", "strides"});
}

Op sliding_op(std::string_view type, std::string_view domain) {
  return Op(type, domain)
      .attribute("auto_pad", "NOTSET")
      .optional("pads", Op::kInts)
      .optional("strides", Op::kInts)
      .optional("dilations", Op::kInts);
}

Op fused_conv_op(std::string_view type, std::string_view domain) {
  return sliding_op(type, domain)
      .inputs("x w b? z?")
      .attribute("group", 1)
      .optional("kernel_shape", Op::kInts)
      .optional("activation", Op::kString)
      .optional("activation_params", kFloatList);
}

Value* emit_fused_conv(Expansion& e, Value* x, Value* weights, Value* sum) {
  Value* y = e("Conv", {x, weights, e.input(2)}, window_attributes(e));
  if (sum == nullptr) return activated(e, y);
  if (y->type.shape && sum->type.shape &&
      !std::ranges::equal(*y->type.shape, *sum->type.shape,
                          [](const Dim& a, const Dim& b) { return !differ(a, b); })) {
    fail("the addend {} must have the shape of the convolution, {}", sum->type.text(), y->type.text());
  }
  return activated(e, e("Add", {y, sum}));
}

}  // namespace tensorgraft
