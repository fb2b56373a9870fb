#include "draw/graph_diagram.h"

#include <algorithm>
#include <unordered_map>

#include "core/arrays/dtypes.h"
#include "core/fail.h"
#include "draw/members.h"
#include "edit/scopes.h"
#include "edit/types.h"
#include "ir/text.h"
#include "ops/registry.h"

namespace tensorgraft::draw {
namespace {

constexpr int64_t kMostElements = 6;
constexpr size_t kLongestFormula = 24;
constexpr size_t kMostLines = 4;

/// "batch×384". Nearly every value is float32, so only other types are named.
std::string brief(const Type& type) {
  if (type == Type()) return "";
  if (!type.is_tensor() || type.rank() < 1) return type.text();
  std::string text;
  for (const Dim& size : *type.shape) {
    const bool is_long_formula = !size.symbol_name() && size.text().size() > kLongestFormula;
    text += (text.empty() ? "" : "×") + (is_long_formula ? "…" : size.text());
  }
  const bool is_named = type.dtype != DType::kFloat32 && type.dtype != DType::kUndefined;
  return is_named ? fmt::format("{} {}", name_of(type.dtype), text) : text;
}

std::string brief(const Weight& weight) {
  if (weight.size() <= kMostElements) return elements_text(weight.tensor(), kMostElements);
  return "weight " + brief(Type::of(weight.dtype(), to_dims(weight.shape())));
}

/// Old files list every weight among the inputs, so an input with a default counts as a constant.
WeightPtr constant_of(Value& value) {
  Value& origin = origin_of(value);
  return origin.weight() ? origin.weight() : weight_behind(origin);
}

/// Only the colour depends on it, and no trait says what is heavy.
bool is_product(const std::string& type) {
  constexpr std::string_view kWords[] = {"MatMul", "Gemm", "Dense", "Conv",    "Einsum", "Attention",
                                         "LSTM",   "GRU",  "RNN",   "Experts", "MoE"};
  return std::any_of(std::begin(kWords), std::end(kWords),
                     [&](std::string_view word) { return type.find(word) != std::string::npos; });
}

/// A node that a rewrite made may have no name, but its result keeps one.
std::string scope_of(const Node& node) {
  const std::string& name = node.name.empty() && node.output() != nullptr ? node.output()->name : node.name;
  return name.substr(std::min(name.find_first_not_of('/'), name.size()));
}

/// What tells a node from others of its type: "query" of "layer.0/attention/self/query/MatMul".
std::string short_name(const Node& node) {
  const std::string scope = scope_of(node);
  const std::vector<std::string_view> scopes = scopes_of(scope);
  if (scopes.empty()) return scope == node.op.type || node.name.empty() ? "" : scope;
  return std::string(scopes.back());
}

/// Empty for an attribute that only restates its default.
std::string brief(const Node& node, const Attribute& attribute) {
  const std::string text = to_text(attribute);
  const auto is_same = [&](const Attribute& other) {
    return other.name == attribute.name && to_text(other) == text;
  };
  if (const Op* op = find_op(node); op != nullptr && std::ranges::any_of(op->defaults, is_same)) return "";
  const int64_t* code = attribute.name == "to" ? attribute.get<int64_t>() : nullptr;
  const std::optional<DType> dtype = code != nullptr ? dtype_from_code(*code) : std::nullopt;
  return fmt::format("{}={}", attribute.name, dtype ? name_of(*dtype) : text);
}

class Describer {
 public:
  explicit Describer(Diagram& diagram) : diagram_(diagram) {}

  /// Returns the boxes of the outputs.
  std::vector<int> add_block(const Block& block, int group) {
    for (Value* input : block.inputs()) {
      if (!input->weight()) boxes_[input] = add_port(Role::kInput, input->name, *input, group);
    }
    for (const Node* node : block.nodes()) {
      if (node->output() == nullptr || !weight_behind(*node->output())) add_node(*node, group);
    }
    std::vector<int> outputs;
    for (size_t i = 0; i < block.outputs().size(); ++i) {
      Value& value = *block.outputs()[i];
      outputs.push_back(add_port(Role::kOutput, block.ports()[i].name, value, group));
      connect(value, outputs.back(), 0);
    }
    return outputs;
  }

 private:
  int add_port(Role role, const std::string& name, const Value& value, int group) {
    const std::string title = !name.empty() ? name : role == Role::kInput ? "input" : "output";
    const Type type = known_type(value);
    Box box = {.role = role, .title = title, .name = title, .path = title, .results = {name}, .group = group};
    box.details.emplace_back("type", type.text());
    box.settings.emplace_back("type", type.text());
    return diagram_.add(std::move(box));
  }

  void connect(Value& value, int reader, int operand) {
    const Value& origin = origin_of(value);
    if (const WeightPtr weight = constant_of(value)) {
      Box& box = diagram_.boxes[reader];
      const std::string key = fmt::format("input {}", operand);
      if (box.lines.size() < kMostLines) box.lines.push_back(brief(*weight));
      if (weight->size() > kMostElements) {
        box.weight_shapes += brief(*weight);
        box.weight_names.push_back(origin.name);
      }
      box.settings.emplace_back(key, weight);
      const std::string text = to_text(box.settings.back());
      box.details.emplace_back(key, origin.name.empty() ? text : origin.name + " = " + text);
      return;
    }
    diagram_.wires.push_back(
        {boxes_.at(&origin), reader, origin.index(), operand, origin.name, brief(known_type(origin))});
  }

  bool computes_on_sizes(const Node& node) const {
    if (has_trait(node, kShapeOnly)) return true;
    const Type type = node.output() != nullptr ? node.output()->type : Type();
    if (type.dtype == DType::kInt8 || type.dtype == DType::kUInt8) return false;
    if ((!is_integer(type.dtype) && type.dtype != DType::kBool) || type.rank() > 2) return false;
    return std::all_of(node.inputs().begin(), node.inputs().end(), [&](Value* input) {
      return input == nullptr || constant_of(*input) ||
             diagram_.boxes[boxes_.at(&origin_of(*input))].role == Role::kShape;
    });
  }

  Role role_of(const Node& node) const {
    if (!node.bodies().empty()) return Role::kControl;
    if (computes_on_sizes(node)) return Role::kShape;
    if (has_trait(node, kMovement) || has_trait(node, kReshape)) return Role::kMovement;
    if (has_trait(node, kElementwise)) return Role::kElementwise;
    return is_product(node.op.type) ? Role::kProduct : Role::kOther;
  }

  Box box_of(const Node& node, int group) const {
    Box box = {role_of(node), node.op.type, node.label(), node.path(), scope_of(node)};
    box.group = group;
    box.settings = node.attributes;
    if (!node.op.domain.empty()) {
      box.settings.emplace_back("(domain)", node.op.domain);
      box.details.emplace_back("operator", qualified_name(node.op));
    }
    if (box.role != Role::kShape && !short_name(node).empty()) box.lines.push_back(short_name(node));
    std::vector<std::string> settings;
    for (const Attribute& attribute : node.attributes) {
      box.details.emplace_back(attribute.name, to_text(attribute));
      if (std::string text = brief(node, attribute); !text.empty()) settings.push_back(std::move(text));
    }
    if (settings.size() == 1 && box.role != Role::kShape) box.lines.push_back(settings[0]);
    return box;
  }

  void add_node(const Node& node, int group) {
    const int index = diagram_.add(box_of(node, group));
    for (int i = 0; i < std::ssize(node.inputs()); ++i) {
      if (node.input(i) != nullptr) connect(*node.input(i), index, i);
    }
    for (const Value* result : node.outputs()) {
      if (result == nullptr) continue;
      boxes_[result] = index;
      Box& box = diagram_.boxes[index];
      box.results.push_back(result->name);
      const std::optional<Dims>& contents = result->type.contents;
      box.details.emplace_back(
          "result", fmt::format("{}{}{}{}", result->name, result->name.empty() ? "" : ": ",
                                known_type(*result).text(), contents ? " = " + to_string(*contents) : ""));
    }
    for (const Body& body : node.bodies()) {
      for (const int output : add_block(*body.block, diagram_.add(Group{body.name, group, index})))
        diagram_.wires.push_back({output, index, 0, kNone, diagram_.boxes[output].title});
    }
  }

  Diagram& diagram_;
  std::unordered_map<const Value*, int> boxes_;
};

}  // namespace

Diagram diagram_of(const Graph& graph) {
  const ModelLock lock(graph.model());
  Model& model = graph.model();
  ensure_types(model);
  Diagram diagram;
  diagram.add(Group{model.main.name.empty() ? "graph" : model.main.name});
  Describer(diagram).add_block(model.main, 0);
  return diagram;
}

}  // namespace tensorgraft::draw
