#include "formats/onnx/carried_tensors.h"

#include <algorithm>

#include "core/fail.h"
#include "formats/onnx/fields.h"
#include "formats/onnx/read_tensor.h"
#include "formats/onnx/schema.h"
#include "formats/onnx/write_values.h"

namespace tensorgraft::onnx {
namespace {

struct Place {
  Holder outer;
  uint32_t field;
  Holder inner;
  bool is_obscure = false;  ///< As `DataFile::for_obscure_places` means it.
};

constexpr Place kPlaces[] = {
    {Holder::kModel, model_field::kGraph, Holder::kGraph},
    {Holder::kModel, model_field::kTraining, Holder::kTraining, true},
    {Holder::kModel, model_field::kFunction, Holder::kFunction},
    {Holder::kTraining, training_field::kInitialization, Holder::kGraph},
    {Holder::kTraining, training_field::kAlgorithm, Holder::kGraph},
    {Holder::kFunction, function_field::kNode, Holder::kNode},
    {Holder::kFunction, function_field::kDefault, Holder::kAttribute, true},
    {Holder::kGraph, graph_field::kNode, Holder::kNode},
    {Holder::kGraph, graph_field::kInitializer, Holder::kTensor},
    {Holder::kGraph, graph_field::kSparseInitializer, Holder::kSparseTensor},
    {Holder::kNode, node_field::kAttribute, Holder::kAttribute},
    {Holder::kAttribute, attribute_field::kTensor, Holder::kTensor},
    {Holder::kAttribute, attribute_field::kTensors, Holder::kTensor},
    {Holder::kAttribute, attribute_field::kGraph, Holder::kGraph},
    {Holder::kAttribute, attribute_field::kGraphs, Holder::kGraph},
    {Holder::kAttribute, attribute_field::kSparseTensor, Holder::kSparseTensor},
    {Holder::kAttribute, attribute_field::kSparseTensors, Holder::kSparseTensor},
    {Holder::kSparseTensor, sparse_field::kValues, Holder::kTensor, true},
    {Holder::kSparseTensor, sparse_field::kIndices, Holder::kTensor, true},
};

/// The place that this field of a `holder` is, or null. `depth` counts the messages around it.
const Place* place_of(Holder holder, const Fields& field, int depth) {
  // A body lies in an attribute of a node of a graph, and a few messages lie around and within those.
  if (depth > 3 * kDeepestBody + 8) {
    fail(ErrorKind::kUnsupported, "its graphs are nested more than {} deep, which is the limit",
         kDeepestBody);
  }
  const Place* found = std::find_if(std::begin(kPlaces), std::end(kPlaces), [&](const Place& place) {
    return place.outer == holder && place.field == field.number();
  });
  return found != std::end(kPlaces) ? found : nullptr;
}

void for_each_tensor(Holder holder, std::string_view fields, FunctionRef<void(std::string_view)> visit,
                     int depth = 0) {
  if (holder == Holder::kTensor) return visit(fields);
  for (Fields field(fields); field.next();) {
    if (const Place* place = place_of(holder, field, depth))
      for_each_tensor(place->inner, field.bytes(), visit, depth + 1);
  }
}

using Replace = FunctionRef<Message(std::string_view tensor, DataFile* data)>;

/// `replace` is given the data file that suits each tensor's place.
Message with_tensors(Holder holder, std::string_view fields, DataFile* data, Replace replace, int depth = 0) {
  if (holder == Holder::kTensor) return replace(fields, data);
  Message message;
  for (Fields field(fields); field.next();) {
    if (const Place* place = place_of(holder, field, depth)) {
      DataFile* inner = place->is_obscure ? DataFile::for_obscure_places(data) : data;
      message.add_message(place->field, with_tensors(place->inner, field.bytes(), inner, replace, depth + 1));
    } else {
      message.add_wire(field.wire());
    }
  }
  return message;
}

Message verbatim(std::string_view fields) {
  Message message;
  message.add_wire(fields);
  return message;
}

bool is_external(std::string_view tensor) {
  bool found = false;
  for (Fields field(tensor); field.next();) {
    if (field.number() == tensor_field::kDataLocation) found = field.integer() == kExternalLocation;
  }
  return found;
}

Message with_data_placed(std::string_view tensor, DataFile* data) {
  if (data == nullptr || tensor.size() < DataFile::kSmallestWeight) return verbatim(tensor);
  Message message;
  std::string_view raw;
  for (Fields field(tensor); field.next();) {
    if (field.number() == tensor_field::kRawData) {
      raw = field.bytes();
    } else if (field.number() != tensor_field::kExternalData &&
               field.number() != tensor_field::kDataLocation) {
      message.add_wire(field.wire());
    }
  }
  if (raw.size() < DataFile::kSmallestWeight) return verbatim(tensor);
  // The bytes are the model's own, and so outlive its save.
  const Shape shape = {static_cast<int64_t>(raw.size())};
  add_external_data(make_weight(Tensor::borrow(DType::kUInt8, shape, raw.data())), *data, message);
  return message;
}

}  // namespace

std::string embed_data(Holder holder, std::string_view fields, Source& source) {
  bool has_external = false;
  for_each_tensor(holder, fields, [&](std::string_view tensor) { has_external |= is_external(tensor); });
  if (!has_external) return std::string(fields);

  const Message message = with_tensors(holder, fields, nullptr, [&](std::string_view tensor, DataFile*) {
    if (!is_external(tensor)) return verbatim(tensor);
    const NamedWeight read = read_tensor(tensor, source);
    return write_tensor(read.weight, read.name, read.extras, nullptr);
  });
  if (message.size() > kLargestMessage) {
    fail(ErrorKind::kUnsupported,
         "its training information, or a list of tensors or graphs, takes over 2 GB, which is the limit");
  }
  // Any number of tensors may name the same bytes of a file.
  source.inflation().take(static_cast<double>(message.size()));
  return message.bytes();
}

void add_carried(Holder holder, std::string_view fields, DataFile* data, Message& message) {
  if (data == nullptr) return message.add_wire(fields);
  message.add_fields(with_tensors(holder, fields, data, &with_data_placed));
}

std::set<std::string> data_locations(std::string_view model) {
  std::set<std::string> locations;
  try {
    for_each_tensor(Holder::kModel, model, [&](std::string_view tensor) {
      if (!is_external(tensor)) return;
      for (Fields field(tensor); field.next();) {
        if (field.number() != tensor_field::kExternalData) continue;
        const auto [key, value] = read_entry(field.bytes());
        if (key == "location") locations.insert(value);
      }
    });
  } catch (const Error&) {
    // A damaged model may yet be repaired, so what it has named so far counts.
  }
  return locations;
}

}  // namespace tensorgraft::onnx
