#include "formats/value_info.h"

#include "ir/model.h"

namespace tensorgraft {
namespace {

ValueInfo info_of(const std::string& name, const std::optional<Declaration>& declared, const Type& inferred) {
  const Type& type = declared && declared->type != Type() ? declared->type : inferred;
  ValueInfo info{name, type.dtype, std::nullopt, type.is_sequence, type.is_optional};
  if (type.shape) {
    info.shape.emplace();
    for (const Dim& dim : *type.shape) {
      info.shape->push_back(dim.is_constant() ? Dimension(dim.value()) : dim.symbol_name().value_or(""));
    }
  }
  return info;
}

}  // namespace

std::vector<ValueInfo> input_infos(const Block& block) {
  std::vector<ValueInfo> infos;
  for (const Value* input : block.inputs()) {
    infos.push_back(info_of(input->name, input->declared, input->type));
    infos.back().has_default = input->weight() != nullptr;
  }
  return infos;
}

std::vector<ValueInfo> output_infos(const Block& block) {
  std::vector<ValueInfo> infos;
  for (size_t i = 0; i < block.ports().size(); ++i) {
    infos.push_back(info_of(block.ports()[i].name, block.ports()[i].declared, block.outputs()[i]->type));
  }
  return infos;
}

std::vector<ValueInfo> Graph::inputs() const { return input_infos(model_->main); }
std::vector<ValueInfo> Graph::outputs() const { return output_infos(model_->main); }

}  // namespace tensorgraft
