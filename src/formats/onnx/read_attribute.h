#pragma once

#include <optional>
#include <string_view>

#include "formats/onnx/source.h"
#include "ir/attribute.h"

namespace tensorgraft::onnx {

struct AttributeOrBody {
  Attribute attribute;
  /// The unread GraphProto of an attribute that is a graph. Only its name and extras are then set.
  std::optional<std::string_view> graph;
};

/// Reads an AttributeProto. What a tensor or a type says beyond the attribute's content (a name, a
/// denotation) is kept in `extras`, under the field's own number.
AttributeOrBody read_attribute(std::string_view message, Source& source);

}  // namespace tensorgraft::onnx
