#include "quantise/layers.h"

#include <algorithm>
#include <unordered_map>

#include "core/arrays/dtypes.h"
#include "edit/scopes.h"
#include "ops/call.h"
#include "ops/registry.h"
#include "rewrite/operands.h"

namespace tensorgraft::quantise {
namespace {

bool is_wide_float(DType dtype) {
  return dtype == DType::kFloat32 || dtype == DType::kFloat16 || dtype == DType::kBFloat16;
}

/// Sets the layer's weight, if that input of its node is one.
bool take_weight(Layer& layer, size_t input) {
  Value* operand = layer.node->input(input);
  if (operand == nullptr || !is_wide_float(operand->type.dtype)) return false;
  bool is_transposed = false;
  const Value* constant = constant_behind(*operand, is_transposed);
  if (constant == nullptr || constant->weight()->size() == 0 || constant->type.rank() < 2) return false;
  layer.rows = {constant->weight(), is_transposed};
  layer.dtype = operand->type.dtype;
  return true;
}

Node* bias_add_after(const Layer& layer) {
  const Value* sums = layer.node->output();
  if (!layer.node->is("MatMul") || sums->uses().size() != 1) return nullptr;
  const Use& use = sums->uses()[0];
  if (!use.node->is("Add") || use.node->output() == nullptr) return nullptr;
  const WeightPtr& bias = use.node->input(1 - use.index)->constant();
  return bias && bias->shape() == Shape{layer.rows.outputs()} ? use.node : nullptr;
}

bool as_product(Layer& layer) {
  const Node& node = *layer.node;
  if ((!node.is("MatMul") && !node.is("Gemm")) || !take_weight(layer, 1)) return false;
  if (layer.rows.weight->shape().size() != 2) return false;
  const Call call(node);
  if (node.is("Gemm") &&
      (call.get_bool("transA") || call.get_float("alpha") != 1 || call.get_float("beta") != 1)) {
    return false;
  }
  if (!node.is("Gemm") || !call.get_bool("transB")) layer.rows.is_transposed = !layer.rows.is_transposed;
  layer.bias_add = bias_add_after(layer);
  return true;
}

bool as_conv(Layer& layer) {
  if (!layer.node->is("Conv") || !take_weight(layer, 1)) return false;
  const Shape& shape = layer.rows.weight->shape();
  layer.rows.groups = Call(*layer.node).get_int("group");
  layer.rows.taps = element_count(IntSpan(shape).subspan(2));
  return shape.size() > 2 && layer.rows.groups > 0 && shape[0] % layer.rows.groups == 0;
}

/// Whether the rows go on to multiply an activation, as the sines and cosines of rotary embeddings do.
bool are_factors(const Value& rows, int depth_left = 6) {
  return std::ranges::any_of(reads_of(rows), [&](const Use& use) {
    const Node& user = *use.node;
    if (user.op.type == "RotaryEmbedding") return use.index > 0;
    if (user.is("Mul")) return !user.input(1 - use.index)->constant();
    const bool hands_on = has_trait(user, kMovement) || has_trait(user, kReshape) || user.is("Cast");
    return hands_on && depth_left > 0 && user.output() != nullptr &&
           are_factors(*user.output(), depth_left - 1);
  });
}

/// A table makes no run faster, so one is narrowed only if it matters to the model's size.
bool as_table(Layer& layer, int64_t smallest) {
  const Node& node = *layer.node;
  if (!node.is("Gather") || !take_weight(layer, 0) || layer.rows.is_transposed) return false;
  const int64_t axis = Call(node).get_int("axis");
  const Weight& table = *layer.rows.weight;
  return table.shape().size() == 2 && (axis == 0 || axis == -2) && table.size() >= smallest &&
         layer.rows.depth() >= 8 && !are_factors(*node.output());
}

bool as_other(Layer& layer) {
  constexpr std::string_view kTypes[] = {"Attention", "ConvTranspose", "DeformConv", "Einsum", "GRU",
                                         "Gemm",      "LSTM",          "MatMul",     "MoE",    "RNN"};
  if (std::ranges::count(kTypes, layer.node->op.type) == 0 || layer.node->is("Attention")) return false;
  WeightPtr largest;
  for (const Value* input : layer.node->inputs()) {
    if (input == nullptr || !input->constant() || input->type.dtype != DType::kFloat32) continue;
    if (input->type.rank() >= 2 && input->constant()->size() > (largest ? largest->size() : 0))
      largest = input->constant();
  }
  layer.rows = {largest};
  layer.dtype = DType::kFloat32;
  return largest != nullptr;
}

void for_each_weight(const Block& block, FunctionRef<void(const Weight&)> visit) {
  std::unordered_set<const Weight*> seen;
  const auto add = [&](const WeightPtr& weight) {
    if (weight && seen.insert(weight.get()).second) visit(*weight);
  };
  for_each_value(block, [&](Value& value) { add(value.weight() ? value.weight() : weight_behind(value)); });
}

}  // namespace

Value* Layer::bias() const {
  if (bias_add == nullptr) return node->input(2);
  return bias_add->input(bias_add->input(0) == node->output() ? 1 : 0);
}

Layer Layer::in_copy(const ValueMap& map) const {
  Layer copy = *this;
  const auto result = std::ranges::find_if(node->outputs(), [](const Value* v) { return v != nullptr; });
  copy.node = map.at(*result)->producer();
  if (bias_add != nullptr) copy.bias_add = map.at(bias_add->output())->producer();
  return copy;
}

Value* constant_behind(Value& value, bool& is_transposed) {
  for (Value* at = &origin_of(value);; at = &origin_of(*at->producer()->input(0))) {
    const Node* node = at->producer();
    if (node == nullptr) return at->constant() && is_wide_float(at->type.dtype) ? at : nullptr;
    if (node->is("Transpose") && permutation_of(*node) == Ints{1, 0}) {
      is_transposed = !is_transposed;
    } else if (!node->is("Cast") || at->type.dtype != DType::kFloat32) {
      return nullptr;
    }
  }
}

Layers find_layers(const Block& main) {
  int64_t elements = 0;
  for_each_weight(main, [&](const Weight& weight) { elements += weight.size(); });
  const int64_t smallest_table = std::clamp<int64_t>(elements / 100, 1 << 10, 1 << 20);

  Layers layers;
  std::unordered_map<const Weight*, int> readers;
  main.for_each_node([&](Node& node) {
    Layer layer = {.node = &node, .number = layers.size()};
    const bool has_result = node.output() != nullptr;
    try {
      layer.kind = has_result && as_product(layer)                 ? Layer::kProduct
                   : has_result && as_conv(layer)                  ? Layer::kConv
                   : has_result && as_table(layer, smallest_table) ? Layer::kTable
                                                                   : Layer::kOther;
    } catch (...) {
      rethrow_at(node);
    }
    if (layer.kind == Layer::kOther && !as_other(layer)) return;
    ++readers[layer.rows.weight.get()];
    layers.push_back(std::move(layer));
  });
  for (Layer& layer : layers) layer.shares_weight = readers[layer.rows.weight.get()] > 1;
  return layers;
}

uint64_t stored_bytes(const Model& model) {
  uint64_t bits = 0;
  const auto add = [&](const Weight& weight) { bits += weight.size() * bits_of(weight.dtype()); };
  for_each_weight(model.main, add);
  for (const auto& function : model.functions) for_each_weight(function->body, add);
  return bits / 8;
}

ModelCopy::ModelCopy(const Model& source) {
  Model& copy = graph.model();
  copy.info = source.info;
  copy_block(source.main, copy.main, map);
  for (const auto& function : source.functions) copy_function(*function, copy);
}

}  // namespace tensorgraft::quantise
