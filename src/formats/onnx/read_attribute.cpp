#include "formats/onnx/read_attribute.h"

#include <cstring>
#include <protozero/pbf_writer.hpp>

#include "formats/onnx/carried_tensors.h"
#include "formats/onnx/fields.h"
#include "formats/onnx/read_tensor.h"
#include "formats/onnx/read_type.h"
#include "formats/onnx/schema.h"

namespace tensorgraft::onnx {
namespace {

struct Kind {
  int type;
  uint32_t field;
};

/// The kinds that we read, each with the field that holds its content.
constexpr Kind kKinds[] = {
    {attribute_type::kFloat, attribute_field::kFloat},
    {attribute_type::kInt, attribute_field::kInt},
    {attribute_type::kString, attribute_field::kString},
    {attribute_type::kTensor, attribute_field::kTensor},
    {attribute_type::kGraph, attribute_field::kGraph},
    {attribute_type::kFloats, attribute_field::kFloats},
    {attribute_type::kInts, attribute_field::kInts},
    {attribute_type::kStrings, attribute_field::kStrings},
    {attribute_type::kSparseTensor, attribute_field::kSparseTensor},
    {attribute_type::kTypeProto, attribute_field::kTypeProto},
};

/// The content of an attribute that has a type and no value, as writers omit zeros and empty lists.
Attribute::Content empty_content(int type) {
  switch (type) {
    case attribute_type::kFloat:
      return 0.0F;
    case attribute_type::kInt:
      return int64_t{0};
    case attribute_type::kString:
      return std::string();
    case attribute_type::kFloats:
      return std::vector<float>();
    case attribute_type::kInts:
      return Ints();
    case attribute_type::kStrings:
      return std::vector<std::string>();
    default:
      return Attribute::Opaque();
  }
}

void keep_tensor(NamedWeight tensor, Attribute& attribute) {
  attribute.content = std::move(tensor.weight);
  if (!tensor.name.empty()) {
    protozero::pbf_writer(tensor.extras)
        .add_bytes(tensor_field::kName, tensor.name.data(), tensor.name.size());
  }
  if (!tensor.extras.empty()) {
    protozero::pbf_writer(attribute.extras).add_bytes(attribute_field::kTensor, tensor.extras);
  }
}

void read_content(const Fields& field, Source& source, AttributeOrBody& result) {
  using namespace attribute_field;
  Attribute::Content& content = result.attribute.content;
  switch (field.number()) {
    case kFloat:
      content = field.real();
      break;
    case kInt:
      content = field.integer();
      break;
    case kString:
      content = std::string(field.bytes());
      break;
    case kTensor:
      keep_tensor(read_tensor(field.bytes(), source), result.attribute);
      break;
    case kSparseTensor:
      keep_tensor(read_sparse_tensor(field.bytes(), source, false), result.attribute);
      break;
    case kGraph:
      result.graph = field.bytes();
      break;
    case kInts:
      field.append_integers(std::get<Ints>(content));
      break;
    case kStrings:
      std::get<std::vector<std::string>>(content).emplace_back(field.bytes());
      break;
    case kFloats: {
      auto& floats = std::get<std::vector<float>>(content);
      const std::string_view run = field.fixed_width_elements(sizeof(float));
      for (size_t at = 0; at < run.size(); at += sizeof(float)) {
        std::memcpy(&floats.emplace_back(), run.data() + at, sizeof(float));
      }
      break;
    }
    default: {
      Declaration declared = read_type(field.bytes());
      content = std::move(declared.type);
      if (!declared.wire_type.empty()) result.attribute.extras += field.wire();
    }
  }
}

}  // namespace

AttributeOrBody read_attribute(std::string_view message, Source& source) {
  AttributeOrBody result{{"", Attribute::Content()}};
  Attribute& attribute = result.attribute;
  int type = attribute_type::kUndefined;
  int type_by_field = attribute_type::kUndefined;
  std::string_view reference;
  for (Fields field(message); field.next();) {
    if (field.number() == attribute_field::kName) attribute.name = field.bytes();
    if (field.number() == attribute_field::kType) type = static_cast<int>(field.integer());
    if (field.number() == attribute_field::kReference) reference = field.bytes();
    for (const Kind& kind : kKinds) {
      if (kind.field == field.number()) type_by_field = kind.type;
    }
  }
  // The first IR version had no type field.
  if (type == attribute_type::kUndefined && reference.empty()) type = type_by_field;

  uint32_t content_field = 0;
  if (reference.empty()) {
    attribute.content = empty_content(type);
    for (const Kind& kind : kKinds) {
      if (kind.type == type) content_field = kind.field;
    }
  } else {
    attribute.content = Attribute::Reference{std::string(reference), type};
  }

  std::string_view type_wire;
  for (Fields field(message); field.next();) {
    const uint32_t number = field.number();
    if (number == content_field) {
      read_content(field, source, result);
    } else if (number == attribute_field::kType) {
      type_wire = field.wire();
    } else if (number != attribute_field::kName && number != attribute_field::kReference) {
      attribute.extras += embed_data(Holder::kAttribute, field.wire(), source);
    }
  }
  if (attribute.get<Attribute::Opaque>() != nullptr && !result.graph) attribute.extras += type_wire;
  return result;
}

}  // namespace tensorgraft::onnx
