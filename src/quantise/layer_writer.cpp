#include "quantise/layer_writer.h"

#include <algorithm>

#include "core/arrays/convert.h"
#include "ops/call.h"
#include "rewrite/targets.h"

namespace tensorgraft::quantise {

Rewriting::Rewriting(Model& model) : model_(model), opset_(default_opset(model)) {}

Value* Rewriting::weight(const WeightPtr& weight, const std::string& name, Block& reader) {
  Value*& constant = weights_[weight.get()];
  if (constant == nullptr) constant = model_.main.add_constant(name, weight);
  return reader.capture(constant);
}

void Rewriting::import(std::string_view domain) {
  std::vector<Opset>& opsets = model_.info.opsets;
  if (std::ranges::count(opsets, domain, &Opset::domain) == 0) opsets.push_back({std::string(domain), 1});
}

LayerWriter::LayerWriter(Rewriting& rewriting, const Layer& layer)
    : rewriting_(rewriting), layer_(layer), e_(layer.node->block(), layer.node, layer.node->label()) {}

Value* LayerWriter::operator()(std::string_view type, const Values& inputs, Attributes attributes) {
  return multiple(type, inputs, 1, std::move(attributes))[0];
}

Values LayerWriter::multiple(std::string_view type, const Values& inputs, size_t outputs,
                             Attributes attributes) {
  try {
    Node* node = e_.add({"", std::string(type), opset()}, inputs, outputs, std::move(attributes));
    node->name += "/" + node->op.type;
    return node->outputs();
  } catch (...) {
    rethrow_at(*layer_.node);
  }
}

Value* LayerWriter::product(std::string_view type, const Values& inputs, Attributes attributes,
                            std::string_view domain) {
  if (!domain.empty()) rewriting_.import(domain);
  try {
    const OpId op = {std::string(domain), std::string(type), domain.empty() ? opset() : 1};
    return e_.add(op, inputs, 1, std::move(attributes))->output();
  } catch (...) {
    rethrow_at(*layer_.node);
  }
}

Value* LayerWriter::weight(const WeightPtr& weight, std::string_view ending) {
  bool is_transposed = false;
  const Value* own =
      constant_behind(*layer_.node->input(layer_.kind == Layer::kTable ? 0 : 1), is_transposed);
  return rewriting_.weight(weight, fmt::format("{}_{}", own->name, ending), e_.block());
}

Value* LayerWriter::floats(Value* operand) {
  if (operand == nullptr || layer_.dtype == DType::kFloat32) return operand;
  if (operand->constant()) return constant(convert(operand->constant()->tensor(), DType::kFloat32));
  return (*this)("Cast", {operand}, {{"to", DType::kFloat32}});
}

Value* LayerWriter::with_bias(Value* sums, Value* bias) {
  if (bias == nullptr) bias = floats(layer_.bias());
  if (bias == nullptr) return sums;
  if (layer_.kind == Layer::kConv) {
    const Shape shape = channel_shape(layer_, layer_.rows.outputs());
    bias = bias->constant() ? constant(bias->constant()->tensor().reshaped(shape))
                            : (*this)("Reshape", {bias, ints(shape)});
  }
  Value* sum = (*this)("Add", {sums, bias});
  if (layer_.bias_add != nullptr) sum->producer()->name = layer_.bias_add->name;
  return sum;
}

void LayerWriter::finish(Value* result) {
  if (layer_.dtype != DType::kFloat32) result = (*this)("Cast", {result}, {{"to", layer_.dtype}});
  result->name = layer_.result()->name;
  layer_.result()->replace_uses_with(result);
  // They go at once, as later layers ask what else reads their inputs.
  if (layer_.bias_add != nullptr) e_.block().erase(layer_.bias_add);
  e_.block().erase(layer_.node);
}

Shape channel_shape(const Layer& layer, int64_t channels) {
  Shape shape(layer.kind == Layer::kConv ? layer.rows.weight->shape().size() - 1 : 1, 1);
  shape[0] = channels;
  return shape;
}

}  // namespace tensorgraft::quantise
