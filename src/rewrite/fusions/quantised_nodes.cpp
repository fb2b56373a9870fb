#include "rewrite/fusions/quantised_nodes.h"

#include <algorithm>

#include "core/arrays/convert.h"
#include "rewrite/operands.h"

namespace tensorgraft {

std::optional<Coding> Coding::of(const Node& node) {
  const bool quantises = node.is("QuantizeLinear");
  if ((!quantises && !node.is("DequantizeLinear")) || node.attribute("precision") != nullptr)
    return std::nullopt;
  if (node.input(0) == nullptr || node.input(1) == nullptr || node.output() == nullptr) return std::nullopt;
  const DType codes = (quantises ? node.output() : node.input(0))->type.dtype;
  const DType floats = (quantises ? node.input(0) : node.output())->type.dtype;
  if ((codes != DType::kUInt8 && codes != DType::kInt8) || floats != DType::kFloat32) return std::nullopt;
  const double scale = scalar_of(node.input(1)).value_or(0);
  if (node.input(1)->type.dtype != DType::kFloat32 || !(scale > 0x1p-40 && scale < 0x1p40))
    return std::nullopt;
  const Value* zero = node.input(2);
  if (zero != nullptr && (!zero->constant() || zero->constant()->size() != 1)) return std::nullopt;
  return Coding{static_cast<float>(scale),
                zero != nullptr ? to_vector<int32_t>(zero->constant()->tensor())[0] : 0, codes};
}

bool can_be_unsigned(const Node& quantiser) {
  const std::optional<Coding> coding = Coding::of(quantiser);
  if (!coding || coding->dtype != DType::kInt8) return false;
  const auto& uses = quantiser.output()->uses();
  return std::all_of(uses.begin(), uses.end(),
                     [](const Use& use) { return use.index == 0 && use.node->is("DequantizeLinear"); });
}

Value* unless_zeros(Value* zero_point) {
  if (zero_point == nullptr || !zero_point->constant()) return zero_point;
  const std::vector<int32_t> zeros = to_vector<int32_t>(zero_point->constant()->tensor());
  return std::count(zeros.begin(), zeros.end(), 0) == std::ssize(zeros) ? nullptr : zero_point;
}

ProductDraft::ProductDraft(const Node& node)
    : ProductDraft(node.op.type, node, node.inputs(), node.attributes) {}

ProductDraft::ProductDraft(std::string type, const Node& original, Values inputs, Attributes attributes)
    : type(std::move(type)),
      name(original.name),
      inputs(std::move(inputs)),
      attributes(std::move(attributes)) {
  this->inputs.resize(kInputs);
}

void ProductDraft::set_coding(Emitter& e, Input scale, const Coding& coding) {
  inputs[scale] = coding.emit_scale(e);
  inputs[scale + 1] = coding.emit_zero(e);
}

bool ProductDraft::is_activated() const {
  return std::any_of(attributes.begin(), attributes.end(),
                     [](const Attribute& a) { return a.name == "activation"; });
}

bool ProductDraft::ends_at_bias() const {
  return !is_activated() && inputs[kResidual] == nullptr && inputs[kRoundingScale] == nullptr &&
         inputs[kFactor] == nullptr && inputs[kTable] == nullptr;
}

Value* ProductDraft::emit(Emitter& e) const {
  Node* node = e.add({std::string(kEngineDomain), type, 1}, inputs, 1, attributes);
  if (!name.empty()) node->name = name;
  return node->output();
}

}  // namespace tensorgraft
