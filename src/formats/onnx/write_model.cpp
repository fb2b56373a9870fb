#include "formats/onnx/write_model.h"

#include "core/fail.h"
#include "formats/onnx/carried_tensors.h"
#include "formats/onnx/schema.h"
#include "formats/onnx/write_values.h"
#include "ir/names.h"
#include "ir/validate.h"
#include "ops/registry.h"

namespace tensorgraft::onnx {
namespace {

const Opset* find_opset(const std::vector<Opset>& opsets, const std::string& domain) {
  for (const Opset& opset : opsets) {
    if (opset.domain == domain) return &opset;
  }
  return nullptr;
}

/// Writes the main graph or one function, with the bodies in it, and gathers the imports that it needs.
class GraphWriter {
 public:
  GraphWriter(const ModelInfo& info, std::vector<Opset> opsets, DataFile* data, DataFile* initializer_data)
      : info_(info), opsets_(std::move(opsets)), data_(data), initializer_data_(initializer_data) {}

  Message write_graph(const Block& block, const UniqueNames& names);
  void add_nodes(uint32_t field, const Block& block, const UniqueNames& names, Message& message);
  /// For a function, which has no initializers.
  void add_constant_nodes(uint32_t field, const Block& block, const UniqueNames& names, Message& message);
  void add_opsets(uint32_t field, Message& message) const;

 private:
  int require_opset(const std::string& domain, int version);
  void check_version(const Node& node);
  Message write_node(const Node& node, const std::string& name, const UniqueNames& names);
  void add_initializer(const Value& value, const std::string& name, Message& graph) const;

  const ModelInfo& info_;
  std::vector<Opset> opsets_;
  DataFile* data_;
  DataFile* initializer_data_;
};

/// The domain's version. One that is not imported yet gets the model's, or failing that `version`.
int GraphWriter::require_opset(const std::string& domain, int version) {
  if (const Opset* own = find_opset(opsets_, domain)) return own->version;
  const Opset* inherited = find_opset(info_.opsets, domain);
  opsets_.push_back({domain, inherited != nullptr ? inherited->version : version});
  return opsets_.back().version;
}

void GraphWriter::check_version(const Node& node) {
  OpId as_saved = node.op;
  as_saved.version = require_opset(node.op.domain, node.op.version);
  if (as_saved.version == node.op.version) return;
  // An older node may pass for a newer one if the operator has kept its meaning in between.
  const Op* op = as_saved.version > node.op.version ? find_op(node) : nullptr;
  if (op != nullptr && op == Registry::get().find(as_saved)) return;
  fail(ErrorKind::kUnsupported,
       "cannot save {}: it is a {} of opset {}, and may mean something else under the model's opset {}",
       node.path(), node.op.type, node.op.version, as_saved.version);
}

Message GraphWriter::write_node(const Node& node, const std::string& name, const UniqueNames& names) {
  using namespace node_field;
  check_version(node);
  Message message;
  for (const Value* input : node.inputs()) message.add_bytes(kInput, names.of(input));
  for (const Value* output : node.outputs()) message.add_bytes(kOutput, names.of(output));
  message.add_unless_empty(kName, name);
  message.add_bytes(kOpType, node.op.type);
  for (const Body& body : node.bodies()) {
    Message attribute;
    attribute.add_bytes(attribute_field::kName, body.name);
    attribute.add_message(attribute_field::kGraph,
                          write_graph(*body.block, UniqueNames(*body.block, &names)));
    attribute.add_integer(attribute_field::kType, attribute_type::kGraph);
    attribute.add_wire(body.extras);
    message.add_message(kAttribute, attribute);
  }
  for (const Attribute& attribute : node.attributes) {
    // One that is only carried may be a list of graphs, with their initializers.
    DataFile* data = attribute.get<Attribute::Opaque>() != nullptr ? initializer_data_ : data_;
    message.add_message(kAttribute, write_attribute(attribute, data));
  }
  message.add_unless_empty(kDomain, node.op.domain);
  message.add_unless_empty(kOverload, node.op.overload);
  message.add_wire(node.extras);
  return message;
}

void GraphWriter::add_nodes(uint32_t field, const Block& block, const UniqueNames& names, Message& message) {
  // Other runtimes refuse a graph in which two nodes share a name.
  std::vector<std::string> node_names(block.node_count());
  NamePool pool;
  auto name = node_names.begin();
  for (const Node* node : block.nodes()) {
    if (!node->name.empty()) pool.request(*name, node->name, "");
    ++name;
  }
  pool.settle();
  name = node_names.begin();
  for (const Node* node : block.nodes()) message.add_message(field, write_node(*node, *name++, names));

  std::unordered_set<std::string_view> aliases;
  for (size_t i = 0; i < block.outputs().size(); ++i) {
    const std::string& from = names.of(block.outputs()[i]);
    if (from == names.of_output(i) || !aliases.insert(names.of_output(i)).second) continue;
    require_opset("", kNewestOpset);
    Message identity;
    identity.add_bytes(node_field::kInput, from);
    identity.add_bytes(node_field::kOutput, names.of_output(i));
    identity.add_bytes(node_field::kOpType, "Identity");
    message.add_message(field, identity);
  }
}

void GraphWriter::add_constant_nodes(uint32_t field, const Block& block, const UniqueNames& names,
                                     Message& message) {
  for (const Value* constant : block.constants()) {
    require_opset("", kNewestOpset);
    Message node;
    node.add_bytes(node_field::kOutput, names.of(constant));
    node.add_bytes(node_field::kOpType, "Constant");
    node.add_message(node_field::kAttribute, write_attribute({"value", constant->weight()}, data_));
    message.add_message(field, node);
  }
}

void GraphWriter::add_initializer(const Value& value, const std::string& name, Message& graph) const {
  const WeightPtr& weight = value.weight();
  if (const SparseForm* form = sparse_form(*weight); form != nullptr && form->is_initializer) {
    graph.add_message(graph_field::kSparseInitializer,
                      write_sparse_tensor(*form, weight->shape(), name, value.extras, initializer_data_));
  } else {
    graph.add_message(graph_field::kInitializer, write_tensor(weight, name, value.extras, initializer_data_));
  }
}

void GraphWriter::add_opsets(uint32_t field, Message& message) const {
  for (const Opset& opset : opsets_) {
    Message entry;
    entry.add_bytes(opset_field::kDomain, opset.domain);
    entry.add_integer(opset_field::kVersion, opset.version);
    message.add_message(field, entry);
  }
}

void add_declarations(uint32_t field, const Values& values, const UniqueNames& names, Message& message) {
  for (const Value* value : values) {
    if (value != nullptr && value->declared) {
      message.add_message(field, write_value_info(names.of(value), value->declared));
    }
  }
}

Message GraphWriter::write_graph(const Block& block, const UniqueNames& names) {
  using namespace graph_field;
  Message graph;
  add_nodes(kNode, block, names, graph);
  graph.add_unless_empty(kName, block.name);
  const Values constants = block.constants();
  for (const Value* input : block.inputs()) {
    if (input->weight()) add_initializer(*input, names.of(input), graph);
  }
  for (const Value* constant : constants) add_initializer(*constant, names.of(constant), graph);

  for (const Value* input : block.inputs()) {
    graph.add_message(kInput, write_value_info(names.of(input), input->declared, input->type));
  }
  if (info_.ir_version > 0 && info_.ir_version < kIrWithConstants) {
    for (const Value* constant : constants) {
      graph.add_message(kInput, write_value_info(names.of(constant), std::nullopt, constant->type));
    }
  }
  for (size_t i = 0; i < block.ports().size(); ++i) {
    graph.add_message(
        kOutput, write_value_info(names.of_output(i), block.ports()[i].declared, block.outputs()[i]->type));
  }
  add_declarations(kValueInfo, constants, names, graph);
  for (const Node* node : block.nodes()) add_declarations(kValueInfo, node->outputs(), names, graph);
  graph.add_wire(block.extras);
  return graph;
}

Message write_function(const Function& function, const ModelInfo& model, DataFile* data) {
  using namespace function_field;
  const FunctionInfo& info = function.info;
  const Block& body = function.body;
  validate(body);
  const UniqueNames names(body);
  GraphWriter writer(model, info.opsets, data, DataFile::for_obscure_places(data));
  Message message;
  message.add_bytes(kName, info.name);
  for (const Value* input : body.inputs()) message.add_bytes(kInput, names.of(input));
  for (size_t i = 0; i < body.outputs().size(); ++i) message.add_bytes(kOutput, names.of_output(i));
  for (const std::string& name : info.attribute_names) message.add_bytes(kAttribute, name);
  writer.add_constant_nodes(kNode, body, names, message);
  writer.add_nodes(kNode, body, names, message);
  writer.add_opsets(kOpsetImport, message);
  message.add_bytes(kDomain, info.domain);
  for (const Attribute& fallback : info.defaults)
    message.add_message(kDefault, write_attribute(fallback, DataFile::for_obscure_places(data)));
  add_declarations(kValueInfo, body.inputs(), names, message);
  for (const Node* node : body.nodes()) add_declarations(kValueInfo, node->outputs(), names, message);
  message.add_unless_empty(kOverload, info.overload);
  add_carried(Holder::kFunction, info.extras, data, message);
  return message;
}

/// Callers know the main graph's inputs and outputs by name, so those cannot be made up.
void check_interface(const Block& main, const UniqueNames& names) {
  const auto check = [](const std::string& wanted, const std::string& given) {
    if (!wanted.empty() && wanted != given) {
      fail(ErrorKind::kInvalidModel, "cannot save the graph: two of its inputs and outputs are named '{}'",
           wanted);
    }
  };
  for (const Value* input : main.inputs()) check(input->name, names.of(input));
  for (size_t i = 0; i < main.ports().size(); ++i) check(main.ports()[i].name, names.of_output(i));
}

}  // namespace

Message write_model(const Model& model, DataFile* data) {
  using namespace model_field;
  const ModelInfo& info = model.info;
  validate(model.main);
  const UniqueNames names(model.main);
  check_interface(model.main, names);

  Message message;
  message.add_integer(kIrVersion, info.ir_version);
  message.add_unless_empty(kProducerName, info.producer_name);
  message.add_unless_empty(kProducerVersion, info.producer_version);
  message.add_unless_empty(kDomain, info.domain);
  if (info.model_version != 0) message.add_integer(kModelVersion, info.model_version);
  message.add_unless_empty(kDocString, info.doc_string);
  GraphWriter writer(info, info.opsets, data, data);
  message.add_message(kGraph, writer.write_graph(model.main, names));
  writer.add_opsets(kOpsetImport, message);
  for (const auto& [key, value] : info.metadata) message.add_entry(kMetadata, key, value);
  for (const auto& function : model.functions) {
    message.add_message(kFunction, write_function(*function, info, data));
  }
  add_carried(Holder::kModel, info.extras, data, message);
  return message;
}

}  // namespace tensorgraft::onnx
