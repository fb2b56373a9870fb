#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "ir/value.h"

namespace tensorgraft::onnx {

/// Reads a TypeProto. A kind that we do not model, such as a map, gives an unknown type and its bytes.
Declaration read_type(std::string_view message);

/// The types of the keys and values of a TypeProto that is a map or a sequence of maps; otherwise undefined.
std::pair<DType, DType> read_map_type(std::string_view message);

struct NamedDeclaration {
  std::string_view name;
  std::optional<Declaration> declared;
};

NamedDeclaration read_value_info(std::string_view message);

}  // namespace tensorgraft::onnx
