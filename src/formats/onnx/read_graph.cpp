#include "formats/onnx/read_graph.h"

#include <array>
#include <climits>
#include <span>
#include <unordered_map>

#include "core/fail.h"
#include "core/memory/limits.h"
#include "formats/onnx/carried_tensors.h"
#include "formats/onnx/fields.h"
#include "formats/onnx/read_attribute.h"
#include "formats/onnx/read_tensor.h"
#include "formats/onnx/read_type.h"
#include "formats/onnx/schema.h"
#include "ir/validate.h"

namespace tensorgraft::onnx {
namespace {

/// Each node searches the list.
constexpr size_t kMostOpsets = 4096;

/// A function's own operator sets, and then the model's.
using Opsets = std::array<std::span<const Opset>, 2>;

std::string domain_from(std::string_view name) { return name == "ai.onnx" ? "" : std::string(name); }

/// What a graph and a function have in common.
struct Parts {
  std::vector<NamedDeclaration> inputs;
  std::vector<NamedDeclaration> outputs;
  std::vector<NamedWeight> initializers;
  std::vector<std::string_view> nodes;
  std::vector<std::string_view> value_infos;
};

/// Fills one block, and resolves names for it and for the bodies within it.
class BlockReader {
 public:
  BlockReader(Block& block, Source& source, const Opsets& opsets, BlockReader* outer = nullptr)
      : block_(block),
        source_(source),
        opsets_(opsets),
        outer_(outer),
        depth_(outer ? outer->depth_ + 1 : 0) {
    if (depth_ > kDeepestBody) {
      fail(ErrorKind::kUnsupported, "its graphs are nested more than {} deep, which is the limit",
           kDeepestBody);
    }
  }

  void read_graph(std::string_view message);
  void build(Parts parts);

 private:
  struct Definition {
    Value* value;
    size_t step;  ///< 0 for an input or initializer, and otherwise its node's position, from 1.
  };

  void define(std::string_view name, Value* value);
  Value* resolve(std::string_view name);
  std::string where() const;
  int version_of(const OpId& op) const;
  void add_inputs_and_constants(Parts& parts);
  Node* add_node(std::string_view message);
  void connect(Node& node, std::string_view message);

  Block& block_;
  Source& source_;
  Opsets opsets_;
  BlockReader* outer_;
  int depth_;
  std::unordered_map<std::string_view, Definition> names_;
  size_t step_ = 0;
  bool is_sorted_ = true;
};

std::string BlockReader::where() const {
  return block_.owner() != nullptr ? "a body of " + block_.owner()->path() : "the graph";
}

void BlockReader::define(std::string_view name, Value* value) {
  if (!names_.emplace(name, Definition{value, step_}).second) {
    fail(ErrorKind::kInvalidModel, "{} defines the value '{}' more than once", where(), name);
  }
}

Value* BlockReader::resolve(std::string_view name) {
  // A value that exists already is preferred, at any depth, to one that a later node will make.
  for (const bool may_be_later : {false, true}) {
    for (BlockReader* scope = this; scope != nullptr; scope = scope->outer_) {
      const auto found = scope->names_.find(name);
      if (found == scope->names_.end() || (found->second.step >= scope->step_ && !may_be_later)) continue;
      if (may_be_later) scope->is_sorted_ = false;
      return block_.capture(found->second.value);
    }
  }
  return nullptr;
}

int BlockReader::version_of(const OpId& op) const {
  for (const std::span<const Opset> opsets : opsets_) {
    for (const Opset& opset : opsets) {
      if (opset.domain == op.domain) return opset.version;
    }
  }
  // ONNX Runtime then takes the newest. Version 5 adds TreeEnsemble, and withdraws the older operators for
  // trees.
  if (op.domain == "ai.onnx.ml") return op.type == "TreeEnsemble" ? 5 : 4;
  // Tools that insert a vendor's operators often forget to import its domain.
  if (!op.domain.empty()) return 1;
  fail(ErrorKind::kInvalidModel,
       "it uses {} but imports no version of the ONNX operator set, and may be truncated", op.type);
}

void BlockReader::add_inputs_and_constants(Parts& parts) {
  std::unordered_map<std::string_view, NamedWeight*> unplaced;
  for (NamedWeight& initializer : parts.initializers) unplaced[initializer.name] = &initializer;

  for (NamedDeclaration& input : parts.inputs) {
    const auto found = unplaced.find(input.name);
    NamedWeight* fallback = found != unplaced.end() ? found->second : nullptr;
    // Old IR versions list a body's initializers among its inputs, but nothing can feed them.
    if (fallback != nullptr && outer_ != nullptr) continue;
    Value* value = block_.add_input(std::string(input.name), {}, fallback ? fallback->weight : nullptr);
    value->declared = std::move(input.declared);
    if (value->declared && outer_ == nullptr) value->type = value->declared->type;
    try {
      check_limits(value->type);
    } catch (const Error& error) {
      fail(ErrorKind::kInvalidModel, "input '{}': {}", input.name, error.what());
    }
    if (fallback != nullptr) {
      value->extras = std::move(fallback->extras);
      unplaced.erase(found);
    }
    if (!input.name.empty()) define(input.name, value);
  }

  for (NamedWeight& initializer : parts.initializers) {
    // Of initializers that share a name, the last counts.
    const auto found = unplaced.find(initializer.name);
    if (found == unplaced.end() || found->second != &initializer) continue;
    Value* value = block_.add_constant(std::string(initializer.name), std::move(initializer.weight));
    value->extras = std::move(initializer.extras);
    define(initializer.name, value);
  }
}

Node* BlockReader::add_node(std::string_view message) {
  using namespace node_field;
  Node* node = block_.add_node({}, {}, 0);
  for (Fields field(message); field.next();) {
    switch (field.number()) {
      case kOutput:
        if (field.bytes().empty()) {
          node->skip_output();
        } else {
          define(field.bytes(), node->add_output(std::string(field.bytes())));
        }
        break;
      case kName:
        node->name = field.bytes();
        break;
      case kOpType:
        node->op.type = field.bytes();
        break;
      case kDomain:
        node->op.domain = domain_from(field.bytes());
        break;
      case kOverload:
        node->op.overload = field.bytes();
        break;
      case kInput:
      case kAttribute:
        break;
      default:
        node->extras += field.wire();
    }
  }
  if (node->op.type.empty()) {
    fail(ErrorKind::kInvalidModel, "node {} of {} names no operator", step_ - 1, where());
  }
  node->op.version = version_of(node->op);
  return node;
}

void BlockReader::connect(Node& node, std::string_view message) {
  for (Fields field(message); field.next();) {
    if (field.number() == node_field::kInput) {
      Value* value = field.bytes().empty() ? nullptr : resolve(field.bytes());
      if (value == nullptr && !field.bytes().empty()) {
        fail(ErrorKind::kInvalidModel, "{} reads '{}', which no input, initializer or node defines",
             node.path(), field.bytes());
      }
      node.set_input(node.inputs().size(), value);
    } else if (field.number() == node_field::kAttribute) {
      auto [attribute, graph] = read_attribute(field.bytes(), source_);
      if (graph) {
        Block& body = node.add_body(std::move(attribute.name), std::move(attribute.extras));
        BlockReader(body, source_, opsets_, this).read_graph(*graph);
      } else {
        node.attributes.push_back(std::move(attribute));
      }
    }
  }
}

void BlockReader::build(Parts parts) {
  add_inputs_and_constants(parts);
  // All results are named before any is read, as a file's nodes may be out of order.
  for (const std::string_view message : parts.nodes) {
    ++step_;
    add_node(message);
  }
  step_ = 0;
  for (Node* node : block_.nodes()) connect(*node, parts.nodes[step_++]);
  ++step_;
  for (NamedDeclaration& output : parts.outputs) {
    Value* value = resolve(output.name);
    if (value == nullptr) {
      fail(ErrorKind::kInvalidModel, "{} has the output '{}', which no input, initializer or node defines",
           where(), output.name);
    }
    block_.add_output(value, {std::string(output.name), std::move(output.declared)});
  }
  for (const std::string_view message : parts.value_infos) {
    NamedDeclaration info = read_value_info(message);
    const auto found = names_.find(info.name);
    if (found != names_.end() && !found->second.value->declared) {
      found->second.value->declared = std::move(info.declared);
    }
  }
  if (!is_sorted_) sort_topologically(block_);
}

void BlockReader::read_graph(std::string_view message) {
  using namespace graph_field;
  Parts parts;
  for (Fields field(message); field.next();) {
    switch (field.number()) {
      case kNode:
        source_.count_node();
        parts.nodes.push_back(field.bytes());
        break;
      case kName:
        block_.name = field.bytes();
        break;
      case kInitializer:
        parts.initializers.push_back(read_tensor(field.bytes(), source_));
        break;
      case kSparseInitializer:
        parts.initializers.push_back(read_sparse_tensor(field.bytes(), source_, true));
        break;
      case kInput:
        parts.inputs.push_back(read_value_info(field.bytes()));
        break;
      case kOutput:
        parts.outputs.push_back(read_value_info(field.bytes()));
        break;
      case kValueInfo:
        parts.value_infos.push_back(field.bytes());
        break;
      default:
        block_.extras += field.wire();
    }
  }
  build(std::move(parts));
}

Parts read_function_parts(std::string_view message, Source& source, FunctionInfo& info) {
  using namespace function_field;
  Parts parts;
  for (Fields field(message); field.next();) {
    switch (field.number()) {
      case kName:
        info.name = field.bytes();
        break;
      case kDomain:
        info.domain = domain_from(field.bytes());
        break;
      case kOverload:
        info.overload = field.bytes();
        break;
      case kInput:
        parts.inputs.push_back({field.bytes()});
        break;
      case kOutput:
        parts.outputs.push_back({field.bytes()});
        break;
      case kNode:
        source.count_node();
        parts.nodes.push_back(field.bytes());
        break;
      case kValueInfo:
        parts.value_infos.push_back(field.bytes());
        break;
      case kOpsetImport:
        read_opset(field.bytes(), info.opsets);
        break;
      case kAttribute:
        info.attribute_names.emplace_back(field.bytes());
        break;
      case kDefault:
        // A graph cannot be held outside a node, so such a default is only carried along.
        if (auto [attribute, graph] = read_attribute(field.bytes(), source); graph) {
          info.extras += embed_data(Holder::kFunction, field.wire(), source);
        } else {
          info.defaults.push_back(std::move(attribute));
        }
        break;
      default:
        info.extras += field.wire();
    }
  }
  return parts;
}

}  // namespace

void read_opset(std::string_view message, std::vector<Opset>& opsets) {
  std::string domain;
  int64_t version = 0;
  for (Fields field(message); field.next();) {
    if (field.number() == opset_field::kDomain) domain = domain_from(field.bytes());
    if (field.number() == opset_field::kVersion) version = field.integer();
  }
  if (version < 0 || version > INT_MAX) {
    fail(ErrorKind::kInvalidModel, "it imports version {} of the operator set '{}'", version, domain);
  }
  for (Opset& opset : opsets) {
    if (opset.domain != domain) continue;
    opset.version = std::max(opset.version, static_cast<int>(version));
    return;
  }
  if (opsets.size() == kMostOpsets) {
    fail(ErrorKind::kUnsupported, "it imports over {} operator sets, which is the limit", kMostOpsets);
  }
  opsets.push_back({std::move(domain), static_cast<int>(version)});
}

void read_main_graph(std::string_view message, const ModelInfo& info, Source& source, Block& block) {
  BlockReader(block, source, {info.opsets}).read_graph(message);
}

void read_function(std::string_view message, const ModelInfo& info, Source& source, Function& function) {
  Parts parts = read_function_parts(message, source, function.info);
  try {
    BlockReader(function.body, source, {function.info.opsets, info.opsets}).build(std::move(parts));
  } catch (const Malformed&) {
    throw;
  } catch (const Error& error) {
    fail(error.kind(), "function {}: {}", function.info.name, error.what());
  }
}

}  // namespace tensorgraft::onnx
