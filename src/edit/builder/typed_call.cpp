#include "edit/builder/typed_call.h"

#include "edit/builder/draft.h"

namespace tensorgraft::ops {

void set(AttributeMap& map, const char* name, int64_t field) { map[name] = field; }
void set(AttributeMap& map, const char* name, const std::vector<int64_t>* field) { map[name] = *field; }

void set(AttributeMap& map, const char* name, const std::optional<int64_t>& field) {
  if (field) map[name] = *field;
}

void set(AttributeMap& map, const char* name, const std::optional<double>& field) {
  if (field) map[name] = *field;
}

void set(AttributeMap& map, const char* name, const std::string& field) {
  if (!field.empty()) map[name] = field;
}

void set(AttributeMap& map, const char* name, const std::vector<int64_t>& field) {
  if (!field.empty()) map[name] = field;
}

void set(AttributeMap& map, const char* name, const std::vector<float>& field) {
  if (!field.empty()) map[name] = field;
}

void set(AttributeMap& map, const char* name, const std::vector<std::string>& field) {
  if (!field.empty()) map[name] = field;
}

void set(AttributeMap& map, const char* name, const Tensor& field) {
  if (field.defined()) map[name] = field;
}

void set(AttributeMap& map, const char* name, DType field) {
  if (field != DType::kUndefined) map[name] = static_cast<int64_t>(field);
}

Results many(const Operator& op, size_t outputs, std::initializer_list<Inputs> inputs,
             std::initializer_list<Field> fields) {
  Arguments arguments;
  for (const Inputs& some : inputs) arguments.insert(arguments.end(), some.first, some.first + some.count);
  AttributeMap attributes;
  for (const Field& field : fields) field.write(attributes, field);
  const Builder builder = op.builder != nullptr ? *op.builder : Builder(graph_of(op.type, arguments));
  return builder.node(op.type, arguments, attributes, outputs, op.domain);
}

ValueRef one(const Operator& op, std::initializer_list<Inputs> inputs, std::initializer_list<Field> fields) {
  return many(op, 1, inputs, fields)[0];
}

}  // namespace tensorgraft::ops
