#include "formats/onnx/write_values.h"

#include "formats/onnx/carried_tensors.h"
#include "formats/onnx/fields.h"
#include "formats/onnx/read_tensor.h"
#include "formats/onnx/read_type.h"
#include "formats/onnx/schema.h"

namespace tensorgraft::onnx {
namespace {

Message wrap(uint32_t field, const Message& inner) {
  Message outer;
  outer.add_message(field, inner);
  return outer;
}

Message write_shape(const Dims& dims) {
  Message shape;
  for (const Dim& dim : dims) {
    Message entry;
    if (dim.is_constant()) {
      entry.add_integer(dim_field::kValue, dim.value());
    } else {
      entry.add_unless_empty(dim_field::kParam, dim.symbol_name().value_or(""));
    }
    shape.add_message(shape_field::kDim, entry);
  }
  return shape;
}

/// `wire`, the bytes that the type was read from, is used unless the type has been changed since.
Message write_type(const Type& type, std::string_view wire) {
  Message message;
  // Unknown sizes equal only themselves, so the types are compared as text.
  if (!wire.empty() && read_type(wire).type.text() == type.text()) {
    message.add_wire(wire);
    return message;
  }
  if (type == Type()) return message;
  Message tensor;
  tensor.add_integer(tensor_type_field::kElement, static_cast<int64_t>(type.dtype));
  if (type.shape) tensor.add_message(tensor_type_field::kShape, write_shape(*type.shape));
  message = wrap(type_field::kTensor, tensor);
  if (type.is_sequence) message = wrap(type_field::kSequence, wrap(tensor_type_field::kElement, message));
  if (type.is_optional) message = wrap(type_field::kOptional, wrap(tensor_type_field::kElement, message));
  return message;
}

/// Adds the fields of `extras` to `message`, except the one numbered `kept`, whose bytes it returns.
std::string_view add_all_but(uint32_t kept, std::string_view extras, Message& message) {
  std::string_view bytes;
  for (Fields field(extras); field.next();) {
    if (field.number() == kept) {
      bytes = field.bytes();
    } else {
      message.add_wire(field.wire());
    }
  }
  return bytes;
}

/// Adds the content and the extras, and returns the attribute's type.
int add_content(const Attribute& attribute, DataFile* data, Message& message) {
  if (const auto* weight = attribute.get<WeightPtr>()) {
    const std::string_view extras = add_all_but(attribute_field::kTensor, attribute.extras, message);
    // Constant has `sparse_value` for a sparse tensor; `value` is dense wherever its weight came from.
    if (const SparseForm* form = sparse_form(**weight); form != nullptr && attribute.name != "value") {
      message.add_message(attribute_field::kSparseTensor,
                          write_sparse_tensor(*form, (*weight)->shape(), "", extras, data));
      return attribute_type::kSparseTensor;
    }
    message.add_message(attribute_field::kTensor, write_tensor(*weight, "", extras, data));
    return attribute_type::kTensor;
  }
  if (const auto* type = attribute.get<Type>()) {
    const std::string_view wire = add_all_but(attribute_field::kTypeProto, attribute.extras, message);
    message.add_message(attribute_field::kTypeProto, write_type(*type, wire));
    return attribute_type::kTypeProto;
  }
  add_carried(Holder::kAttribute, attribute.extras, data, message);
  if (const auto* integer = attribute.get<int64_t>()) {
    message.add_integer(attribute_field::kInt, *integer);
    return attribute_type::kInt;
  }
  if (const auto* real = attribute.get<float>()) {
    message.add_float(attribute_field::kFloat, *real);
    return attribute_type::kFloat;
  }
  if (const auto* string = attribute.get<std::string>()) {
    message.add_bytes(attribute_field::kString, *string);
    return attribute_type::kString;
  }
  if (const auto* integers = attribute.get<Ints>()) {
    for (const int64_t value : *integers) message.add_integer(attribute_field::kInts, value);
    return attribute_type::kInts;
  }
  if (const auto* reals = attribute.get<std::vector<float>>()) {
    for (const float value : *reals) message.add_float(attribute_field::kFloats, value);
    return attribute_type::kFloats;
  }
  if (const auto* strings = attribute.get<std::vector<std::string>>()) {
    for (const std::string& value : *strings) message.add_bytes(attribute_field::kStrings, value);
    return attribute_type::kStrings;
  }
  if (const auto* reference = attribute.get<Attribute::Reference>()) {
    message.add_bytes(attribute_field::kReference, reference->name);
    return reference->onnx_type;
  }
  // An opaque attribute has its type among its extras.
  return attribute_type::kUndefined;
}

}  // namespace

void add_external_data(const WeightPtr& weight, DataFile& data, Message& tensor) {
  using namespace tensor_field;
  tensor.add_entry(kExternalData, "location", data.location());
  tensor.add_entry(kExternalData, "offset", std::to_string(data.place(weight)));
  tensor.add_entry(kExternalData, "length", std::to_string(raw_size(weight->dtype(), weight->size())));
  tensor.add_integer(kDataLocation, kExternalLocation);
}

Message write_tensor(const WeightPtr& weight, std::string_view name, std::string_view extras,
                     DataFile* data) {
  using namespace tensor_field;
  Message message;
  for (const int64_t size : weight->shape()) message.add_integer(kDims, size);
  message.add_integer(kDataType, static_cast<int64_t>(weight->dtype()));
  message.add_unless_empty(kName, name);
  if (weight->dtype() == DType::kString) {
    const Tensor strings = weight->tensor();
    for (const std::string& value : strings.data<std::string>()) message.add_bytes(kStringData, value);
  } else if (data != nullptr && DataFile::accepts(*weight)) {
    add_external_data(weight, *data, message);
  } else {
    message.add_raw_data(kRawData, weight);
  }
  message.add_wire(extras);
  return message;
}

Message write_sparse_tensor(const SparseForm& form, const Shape& shape, std::string_view name,
                            std::string_view extras, DataFile* data) {
  data = DataFile::for_obscure_places(data);
  Message message;
  message.add_message(sparse_field::kValues, write_tensor(form.values, name, extras, data));
  if (form.indices) message.add_message(sparse_field::kIndices, write_tensor(form.indices, "", "", data));
  for (const int64_t size : shape) message.add_integer(sparse_field::kDims, size);
  return message;
}

Message write_value_info(std::string_view name, const std::optional<Declaration>& declared,
                         const Type& inferred) {
  Message message;
  message.add_bytes(value_info_field::kName, name);
  const Message type = declared ? write_type(declared->type, declared->wire_type) : write_type(inferred, "");
  if (declared || type.size() > 0) message.add_message(value_info_field::kType, type);
  if (declared) message.add_wire(declared->extras);
  return message;
}

Message write_attribute(const Attribute& attribute, DataFile* data) {
  Message message;
  message.add_bytes(attribute_field::kName, attribute.name);
  const int type = add_content(attribute, data, message);
  if (type != attribute_type::kUndefined) message.add_integer(attribute_field::kType, type);
  return message;
}

}  // namespace tensorgraft::onnx
