// What the file declares of inputs and outputs, or for a value without a declaration what inference has
// found.

#include "formats/onnx/read_type.h"
#include "ir/model.h"
#include "tensorgraft/maps.h"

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

std::vector<ValueInfo> Graph::inputs() const {
  const ModelLock lock(*model_, ModelLock::kRead);
  std::vector<ValueInfo> infos;
  for (const Value* input : model_->main.inputs()) {
    infos.push_back(info_of(input->name, input->declared, input->type));
    infos.back().has_default = input->weight() != nullptr;
  }
  return infos;
}

std::vector<ValueInfo> Graph::outputs() const {
  const ModelLock lock(*model_, ModelLock::kRead);
  const Block& block = model_->main;
  std::vector<ValueInfo> infos;
  for (size_t i = 0; i < block.ports().size(); ++i) {
    infos.push_back(info_of(block.ports()[i].name, block.ports()[i].declared, block.outputs()[i]->type));
  }
  return infos;
}

std::vector<MapInfo> declared_maps(const Graph& graph) {
  const ModelLock lock(graph.model(), ModelLock::kRead);
  std::vector<MapInfo> infos;
  const auto add = [&](const std::string& name, const std::optional<Declaration>& declared) {
    if (!declared) return;
    const auto [key, value] = onnx::read_map_type(declared->wire_type);
    if (key != DType::kUndefined && value != DType::kUndefined)
      infos.push_back({name, key, value, declared->type.is_sequence});
  };
  for (const Value* input : graph.model().main.inputs()) add(input->name, input->declared);
  for (const Port& port : graph.model().main.ports()) add(port.name, port.declared);
  return infos;
}

}  // namespace tensorgraft
