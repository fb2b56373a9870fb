#include "edit/attributes.h"

#include "core/fail.h"
#include "ops/registry.h"

namespace tensorgraft {
namespace {

bool takes_float(const OpId& id, const std::string& name) {
  const Op* op = Registry::get().find(id);
  const Op::Setting* setting = op != nullptr ? op->setting(name) : nullptr;
  return setting != nullptr && setting->kind == Op::kFloat;
}

}  // namespace

Attribute to_attribute(const OpId& id, const std::string& name, const AttributeValue& value) {
  if (name.empty()) fail("an attribute of {} has no name", id.type);
  if (const auto* number = std::get_if<int64_t>(&value)) {
    return takes_float(id, name) ? Attribute(name, static_cast<double>(*number)) : Attribute(name, *number);
  }
  if (const auto* number = std::get_if<double>(&value)) return {name, *number};
  if (const auto* text = std::get_if<std::string>(&value)) return {name, *text};
  if (const auto* list = std::get_if<Ints>(&value)) return {name, *list};
  if (const auto* list = std::get_if<std::vector<float>>(&value)) return {name, *list};
  if (const auto* list = std::get_if<std::vector<std::string>>(&value)) return {name, *list};
  const auto& tensor = std::get<Tensor>(value);
  if (!tensor.defined()) fail("attribute '{}' of {} is an undefined tensor", name, id.type);
  return {name, make_weight(tensor.clone())};
}

Attributes to_attributes(const OpId& id, const AttributeMap& values) {
  Attributes attributes;
  for (const auto& [name, value] : values) attributes.push_back(to_attribute(id, name, value));
  return attributes;
}

std::optional<AttributeValue> attribute_value(const Attribute& attribute) {
  if (const auto* number = attribute.get<int64_t>()) return *number;
  if (const auto* number = attribute.get<float>()) return double{*number};
  if (const auto* text = attribute.get<std::string>()) return *text;
  if (const auto* list = attribute.get<Ints>()) return *list;
  if (const auto* list = attribute.get<std::vector<float>>()) return *list;
  if (const auto* list = attribute.get<std::vector<std::string>>()) return *list;
  if (const auto* weight = attribute.get<WeightPtr>()) return (*weight)->tensor();
  return std::nullopt;
}

}  // namespace tensorgraft
