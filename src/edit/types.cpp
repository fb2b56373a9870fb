#include "edit/types.h"

#include "core/fail.h"
#include "edit/function_types.h"
#include "ops/infer_types.h"

namespace tensorgraft {

void ensure_types(Model& model) {
  if (model.is_inferred) return;
  FunctionTypes calls(model);
  infer_types(model.main);
  model.is_inferred = true;
}

Type known_type(const Value& value) {
  Type type = value.type;
  const auto fill = [&](const std::optional<Declaration>& declared) {
    if (!declared) return;
    if (type == Type()) type = declared->type;
    if (type.dtype == DType::kUndefined) type.dtype = declared->type.dtype;
    if (!type.shape) type.shape = declared->type.shape;
  };
  if (type.dtype != DType::kUndefined && type.shape) return type;
  fill(value.declared);
  for (const Use& use : value.uses()) {
    if (use.node->is_return()) fill(value.block().ports()[use.index].declared);
  }
  return type;
}

std::optional<std::vector<Dimension>> to_dimensions(const std::optional<Dims>& shape) {
  if (!shape) return std::nullopt;
  std::vector<Dimension> dimensions;
  for (const Dim& size : *shape) {
    if (size.is_constant()) {
      dimensions.emplace_back(size.value());
    } else {
      const std::string text = size.text();
      dimensions.emplace_back(size.symbol_name().value_or(text.find('?') == std::string::npos ? text : ""));
    }
  }
  return dimensions;
}

std::optional<Dims> from_dimensions(const std::optional<std::vector<Dimension>>& shape) {
  if (!shape) return std::nullopt;
  Dims dims;
  for (const Dimension& dimension : *shape) {
    if (const auto* name = std::get_if<std::string>(&dimension)) {
      dims.push_back(name->empty() ? Dim::unknown() : Dim::symbol(*name));
    } else {
      const int64_t size = std::get<int64_t>(dimension);
      if (size < 0) fail("a size cannot be {}; give a dynamic one a name", size);
      dims.emplace_back(size);
    }
  }
  return dims;
}

}  // namespace tensorgraft
