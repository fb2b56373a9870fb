// MatMulNBits nodes that round the same value to 8 bits, and the elementwise nodes after them, as one step.

#include <algorithm>
#include <array>

#include "cpu/blocks/block_weight.h"
#include "cpu/fusions.h"
#include "cpu/matmul/dense_layer.h"
#include "ops/fused/fused_activation.h"
#include "ops/fused/group.h"
#include "ops/onnx/quantised/block_quantisation.h"
#include "rewrite/operands.h"

namespace tensorgraft {
namespace {

constexpr size_t kMostLayers = 4;
/// A result that is made early is held for longer, so members are looked for among the next few nodes only.
constexpr size_t kFarthest = 32;

/// activation(product + bias) * gate + residual, where each part after the product may be missing.
struct Layer {
  const Node* product;
  Value* result;
  const Value* bias = nullptr;
  Activation activation;
  int gate = -1;  ///< Another layer, which then has no result of its own.
  Value* residual = nullptr;
};

bool is_float32(const Value* value) {
  return value->type.is_tensor() && value->type.dtype == DType::kFloat32;
}

bool can_join(const Node& node) {
  return BlockWeight::is_fixed(node) && is_float32(node.input(0)) && node.output()->type.rank() > 0 &&
         BlockWeight(node).rounds_input();
}

/// Finds the layers in one walk from the first product on. It finds the same again in their Group's body.
class LayerFinder {
 public:
  LayerFinder(Node& first, FunctionRef<bool(const Node&)> may_join) : first_(first) {
    for (Node* node = &first; node != nullptr && passed_.size() < kFarthest; node = node->next()) {
      if (may_join(*node) && (add_product(*node) || extend_some_layer(*node))) members.push_back(node);
      if (members.empty()) break;
      passed_.push_back(node);
    }
  }

  std::vector<Layer> layers;
  std::vector<Node*> members;
  std::string refusal;

 private:
  static bool has_short_groups(const Node& node) {
    return Call(node).get_int("block_size") < RoundedGroup::kMostCodes;
  }

  bool add_product(const Node& node) {
    if (layers.size() == kMostLayers || node.input(0) != first_.input(0) || !can_join(node) ||
        has_short_groups(node) != has_short_groups(first_))
      return false;
    layers.push_back({&node, node.output()});
    return true;
  }

  /// The layer whose result this is, if it has only one use.
  Layer* layer_of(const Value* value) {
    const auto found =
        std::find_if(layers.begin(), layers.end(), [&](const Layer& layer) { return layer.result == value; });
    return value != nullptr && found != layers.end() && value->uses().size() == 1 ? &*found : nullptr;
  }

  bool extend_some_layer(const Node& node) {
    if (!node.op.domain.empty() || node.output() == nullptr) return false;
    for (const int side : {0, 1}) {
      Layer* layer = layer_of(node.input(side));
      if (layer == nullptr || !same_shape(layer->result, node.output()) ||
          !extend(*layer, node, node.input(1 - side)))
        continue;
      layer->result = node.output();
      return true;
    }
    return false;
  }

  bool extend(Layer& layer, const Node& node, Value* other) {
    const auto is_open = [](const Layer& l) { return l.gate < 0 && l.residual == nullptr; };
    const bool is_linear = is_open(layer) && layer.activation.kind == Activation::Kind::kIdentity;
    if (is_linear && node.input(0) == layer.result && !activation_attributes(node).empty()) {
      layer.activation = activation_of(node).value_or(Activation());
      return true;
    }
    // Before version 7, attributes steered the broadcasting.
    if (other == nullptr || !is_float32(other) || node.op.version < 7) return false;
    if (node.is("Mul")) {
      Layer* gate = layer_of(other);
      if (gate == nullptr || !is_open(*gate) || !is_open(layer) || !same_shape(other, layer.result))
        return false;
      layer.gate = static_cast<int>(gate - layers.data());
      gate->result = nullptr;
      return true;
    }
    if (!node.is("Add") || layer.residual != nullptr) return false;
    if (other->constant()) {
      const bool has_bias =
          layer.bias != nullptr || layer.product->input(BlockQuantisation::kBias) != nullptr;
      if (!is_linear || has_bias || other->type.shape != Dims{Call(*layer.product).get_int("N")})
        return false;
      layer.bias = other;
      return true;
    }
    if (!same_shape(other, layer.result)) return false;
    // The Group takes the first product's place, so what it reads must be made before that.
    if (std::count(passed_.begin(), passed_.end(), other->producer()) > 0) {
      refusal = fmt::format("what {} adds is made after the product", node.label());
      return false;
    }
    layer.residual = other;
    return true;
  }

  const Node& first_;
  std::vector<const Node*> passed_;
};

int index_in(const Values& values, const Value* value) {
  const auto found = std::find(values.begin(), values.end(), value);
  return found != values.end() ? static_cast<int>(found - values.begin()) : -1;
}

/// It reads the shared value, and then the residuals.
class BlockLayersStep final : public Step {
 public:
  BlockLayersStep(const Lowering& group, const std::vector<Layer>& layers) {
    const Block& body = body_of_group(group.node());
    for (const Layer& layer : layers) {
      BlockWeight weight(*layer.product);
      if (layer.bias != nullptr) weight.set_bias(*layer.bias->constant());
      if (const int output = index_in(body.outputs(), layer.result); output >= 0)
        results_.push_back({layers_.size(), layer.gate, index_in(body.inputs(), layer.residual), output});
      layers_.push_back({weight.pack_codes(group), layer.activation});
    }
  }

  bool bind(Binder& b) const override {
    const Rows x = rows_of(b, 0);
    const int64_t rows = b.input(0).size() / layers_[0].weight.depth();
    for (const CodeLayer& layer : layers_) b.count_multiplies(b.input(0).size() * layer.weight.columns());
    std::array<Place, kMostLayers> residuals;
    std::array<Place, kMostLayers> outputs;
    for (size_t i = 0; i < results_.size(); ++i) {
      if (results_[i].residual >= 0) residuals[i] = b.dense_input(results_[i].residual).place;
    }
    for (size_t i = 0; i < results_.size(); ++i) outputs[i] = b.dense_output(results_[i].output).place;
    b.emit([this, x, rows, residuals, outputs](const Frame& f) {
      std::array<RoundedProduct, kMostLayers> products;
      for (size_t i = 0; i < results_.size(); ++i) {
        const Result& result = results_[i];
        products[i] = {&layers_[result.layer], result.gate >= 0 ? &layers_[result.gate] : nullptr,
                       f.at(residuals[i]), f.at(outputs[i])};
      }
      rounded_gemm(f.at(x.place), x.stride, rows, {products.data(), results_.size()}, f.threads());
    });
    return true;
  }

 private:
  struct Result {
    size_t layer;
    int gate;
    int residual;  ///< An input of the step, or -1.
    int output;
  };

  std::vector<CodeLayer> layers_;
  std::vector<Result> results_;
};

}  // namespace

void find_block_layers(Joining& j) {
  LayerFinder found(j.root(), j.may_join);
  if (!found.refusal.empty()) j.match.refuse(found.refusal);
  j.members = std::move(found.members);
  j.inputs = {j.root().input(0)};
  for (const Layer& layer : found.layers) {
    if (layer.residual != nullptr && index_in(j.inputs, layer.residual) < 0)
      j.inputs.push_back(layer.residual);
  }
}

std::unique_ptr<Step> lower_block_layers(Lowering& lowering) {
  const Block& body = body_of_group(lowering.node());
  const LayerFinder found(*body.first_node(), [](const Node&) { return true; });
  if (found.members.size() != body.node_count()) return nullptr;
  return std::make_unique<BlockLayersStep>(lowering, found.layers);
}

}  // namespace tensorgraft
