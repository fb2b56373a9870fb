#pragma once

#include "ir/node.h"
#include "tensorgraft/handles.h"

namespace tensorgraft {

/// The attribute for a node of the operator `id`. An integer becomes a float where the operator's default is
/// one. A tensor is copied.
Attribute to_attribute(const OpId& id, const std::string& name, const AttributeValue& value);
Attributes to_attributes(const OpId& id, const AttributeMap& values);

/// Nothing for the kinds that the public API lacks, such as a type.
std::optional<AttributeValue> attribute_value(const Attribute& attribute);

}  // namespace tensorgraft
