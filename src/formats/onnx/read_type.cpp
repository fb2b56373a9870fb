#include "formats/onnx/read_type.h"

#include "core/arrays/dtypes.h"
#include "core/memory/limits.h"
#include "formats/onnx/fields.h"
#include "formats/onnx/schema.h"

namespace tensorgraft::onnx {
namespace {

/// Every size that is derived from a dimension holds a copy of its name.
constexpr size_t kLongestDimName = 1024;

/// Fills a Type, and notes whether anything in the message was left out of it.
struct TypeReader {
  Type type;
  bool is_exact = true;

  Dim read_dim(std::string_view message) {
    for (Fields field(message); field.next();) {
      if (field.wire().size() != message.size()) is_exact = false;
      if (field.number() == dim_field::kValue && field.integer() >= 0) return field.integer();
      if (field.number() == dim_field::kParam && !field.bytes().empty() &&
          field.bytes().size() <= kLongestDimName) {
        return Dim::symbol(std::string(field.bytes()));
      }
      is_exact = false;
    }
    return Dim::unknown();
  }

  void read_shape(std::string_view message) {
    type.shape.emplace();
    for (Fields field(message); field.next();) {
      if (field.number() == shape_field::kDim) {
        type.shape->push_back(read_dim(field.bytes()));
        check_rank(type.shape->size());
      } else {
        is_exact = false;
      }
    }
  }

  void read_tensor(std::string_view message) {
    for (Fields field(message); field.next();) {
      if (field.number() == tensor_type_field::kElement) {
        type.dtype = dtype_from_code(field.integer()).value_or(DType::kUndefined);
      } else if (field.number() == tensor_type_field::kShape) {
        read_shape(field.bytes());
      } else {
        is_exact = false;
      }
    }
    if (type.dtype == DType::kUndefined) is_exact = false;
  }

  void read_element(std::string_view message) {
    bool found = false;
    for (Fields field(message); field.next();) {
      if (field.number() == tensor_type_field::kElement) {
        read(field.bytes());
        found = true;
      } else {
        is_exact = false;
      }
    }
    if (!found) is_exact = false;
  }

  /// Goes no deeper than an optional sequence of tensors.
  void read(std::string_view message) {
    if (message.empty()) is_exact = false;
    for (Fields field(message); field.next();) {
      if (field.number() == type_field::kTensor) {
        read_tensor(field.bytes());
      } else if (field.number() == type_field::kSequence && !type.is_sequence) {
        type.is_sequence = true;
        read_element(field.bytes());
      } else if (field.number() == type_field::kOptional && type.is_tensor()) {
        type.is_optional = true;
        read_element(field.bytes());
      } else {
        is_exact = false;
      }
    }
  }
};

/// The fields of a TypeProto's map.
enum : uint32_t { kMapField = 5, kKeyField = 1, kValueField = 2 };

/// Empty if the message has no such field.
std::string_view part_of(std::string_view message, uint32_t number) {
  for (Fields field(message); field.next();) {
    if (field.number() == number) return field.bytes();
  }
  return {};
}

}  // namespace

Declaration read_type(std::string_view message) {
  TypeReader reader;
  reader.read(message);
  return {std::move(reader.type), reader.is_exact ? std::string() : std::string(message)};
}

std::pair<DType, DType> read_map_type(std::string_view message) {
  const std::string_view element =
      part_of(part_of(message, type_field::kSequence), tensor_type_field::kElement);
  std::pair types = {DType::kUndefined, DType::kUndefined};
  for (Fields field(part_of(element.empty() ? message : element, kMapField)); field.next();) {
    if (field.number() == kKeyField)
      types.first = dtype_from_code(field.integer()).value_or(DType::kUndefined);
    if (field.number() == kValueField) types.second = read_type(field.bytes()).type.dtype;
  }
  return types;
}

NamedDeclaration read_value_info(std::string_view message) {
  NamedDeclaration info;
  std::string extras;
  for (Fields field(message); field.next();) {
    if (field.number() == value_info_field::kName) {
      info.name = field.bytes();
    } else if (field.number() == value_info_field::kType) {
      info.declared = read_type(field.bytes());
    } else {
      extras += field.wire();
    }
  }
  if (!info.declared && !extras.empty()) info.declared.emplace();
  if (info.declared) info.declared->extras = std::move(extras);
  return info;
}

}  // namespace tensorgraft::onnx
