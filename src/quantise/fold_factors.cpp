#include "quantise/fold_factors.h"

#include <optional>

#include "core/arrays/convert.h"
#include "ops/call.h"
#include "rewrite/operands.h"

namespace tensorgraft::quantise {
namespace {

/// The nodes that make a value, where multiplying some of their constants scales each channel of it.
struct Source {
  std::vector<Use> constants;
  Values scaled;
  /// Whether it starts at a layer that has no scales yet.
  bool needs_scales = false;
};

bool is_list(const Value* value, int64_t channels) {
  return value != nullptr && value->constant() && value->type.dtype == DType::kFloat32 &&
         value->constant()->size() == channels;
}

bool normalises_last_axis(const Node& node) {
  if (!node.is("LayerNormalization") && !node.is("RMSNormalization") &&
      !node.is("SimplifiedLayerNormalization"))
    return false;
  const int64_t axis = Call(node).get_int("axis");
  return axis == -1 || axis == node.output()->type.rank() - 1;
}

/// Adds the node's constant if it is an Add or a Mul of one along the channels, and returns its other input.
Value* past_constant(Node& node, int64_t channels, bool is_image, Source& source) {
  for (const int i : {0, 1}) {
    const Value* constant = node.input(i);
    if (!is_list(constant, channels)) continue;
    if (is_image ? !is_per_channel(constant, node.output(), 1)
                 : constant->type.rank() < 1 || constant->constant()->shape().back() != channels) {
      continue;
    }
    source.constants.push_back({&node, i});
    return node.input(1 - i);
  }
  return nullptr;
}

std::optional<Source> source_of(Value* value, size_t readers, int64_t channels, bool is_image) {
  Source source;
  for (; value != nullptr && value->uses().size() == readers; readers = 1) {
    Node* node = value->producer();
    if (node == nullptr || value->index() != 0 || value->type.dtype != DType::kFloat32) break;
    source.scaled.push_back(value);
    if (node->is("Relu") || node->is("LeakyRelu") || (is_image && node->is("MaxPool"))) {
      value = node->input(0);
      continue;
    }
    if (node->is("Add") || node->is("Mul")) {
      value = past_constant(*node, channels, is_image, source);
      if (value != nullptr && node->is("Mul")) return source;
      continue;
    }
    if (node->input(2) != nullptr && !is_list(node->input(2), channels)) break;
    if (node->input(2) != nullptr) source.constants.push_back({node, 2});
    if (is_image ? node->is("Conv") : node->is("MatMul") || node->is("Gemm")) {
      Node* decoder = made_by(node->input(1), "DequantizeLinear");
      source.needs_scales = decoder == nullptr;
      if (decoder == nullptr) return node->input(1)->constant() ? std::optional(source) : std::nullopt;
      if (decoder->output()->uses().size() != 1 || !is_list(decoder->input(1), channels)) break;
      const int64_t outputs_axis = is_image || (node->is("Gemm") && Call(*node).get_bool("transB")) ? 0 : 1;
      if (Call(*decoder).get_int("axis") != outputs_axis || decoder->attribute("block_size") != nullptr)
        break;
      source.constants.push_back({decoder, 1});
      return source;
    }
    if (is_image || !normalises_last_axis(*node) || !is_list(node->input(1), channels)) break;
    source.constants.push_back({node, 1});
    return source;
  }
  return std::nullopt;
}

}  // namespace

bool can_fold_factors(Value& value, size_t readers, int64_t channels, bool is_image) {
  return source_of(&value, readers, channels, is_image).has_value();
}

void fold_factors(Node& mul, bool is_image) {
  const std::vector<float> factors = to_vector<float>(mul.input(1)->constant()->tensor());
  const std::optional<Source> source = source_of(mul.input(0), 1, std::ssize(factors), is_image);
  if (!source || source->needs_scales) return;
  for (const Use& use : source->constants) {
    const Value& constant = *use.node->input(use.index);
    Tensor scaled = constant.constant()->tensor().clone();
    for (size_t c = 0; c < factors.size(); ++c) scaled.data<float>()[c] *= factors[c];
    const std::string name = constant.name.empty() ? "" : constant.name + "_scaled";
    use.node->set_input(use.index, use.node->block().add_constant(name, make_weight(std::move(scaled))));
  }
  // A comparison pairs values by name, and these are no longer what they were.
  for (Value* value : source->scaled) {
    if (!value->name.empty()) value->name += "_scaled";
  }
  mul.output()->replace_uses_with(mul.input(0));
  mul.block().erase(&mul);
}

}  // namespace tensorgraft::quantise
