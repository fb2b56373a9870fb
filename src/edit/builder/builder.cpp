#include "tensorgraft/builder.h"

#include "core/fail.h"
#include "edit/builder/draft.h"
#include "edit/builder/literals.h"
#include "edit/builder/place.h"
#include "edit/edit_cache.h"
#include "edit/rewire.h"
#include "edit/scopes.h"
#include "edit/types.h"
#include "ops/op.h"
#include "tensorgraft/tensorgraft.h"

namespace tensorgraft {
namespace {

constexpr int kOldestOpset = 11;

/// The oldest version of the file format that has the operator set, so that the most runtimes load it.
int ir_version_for(int opset) {
  constexpr int kOldestIr = 6;
  int version = kOldestIr;
  for (const int first_opset : {12, 15, 19, 21, 23, 24, 25, 28}) version += opset >= first_opset ? 1 : 0;
  return version;
}

Graph empty_graph(const std::string& name, int opset) {
  if (name.empty()) fail("a graph's name cannot be empty");
  if (opset < kOldestOpset || opset > kNewestOpset) {
    fail("opset must be from {} to {} but is {}", kOldestOpset, kNewestOpset, opset);
  }
  auto model = std::make_shared<Model>();
  model->info = {.ir_version = ir_version_for(opset),
                 .opsets = {{"", opset}},
                 .producer_name = "tensorgraft",
                 .producer_version = std::string(version())};
  model->main.name = name;
  return Graph(std::move(model));
}

/// `value`, if it is an input, may be an output under its own name.
void check_new_port(const Graph& graph, std::string_view kind, const std::string& name, const Value* value) {
  if (name.empty()) fail("an {}'s name cannot be empty", kind);
  if (current_body(graph) != nullptr) fail("{} '{}' cannot be added while a body is being built", kind, name);
  const Block& main = graph.model().main;
  NameIndex& names = names_of(graph.model());
  for (const Value* other : names.values(&main, name)) {
    if (other->kind() == Value::Kind::kInput && other != value)
      fail("the graph already has an input named '{}'", name);
  }
  if (!names.outputs(main, name).empty()) fail("the graph already has an output named '{}'", name);
}

bool contradicts(const Dims& a, const Dims& b) {
  for (size_t i = 0; i < a.size() && a.size() == b.size(); ++i) {
    if (differ(a[i], b[i])) return true;
  }
  return a.size() != b.size();
}

}  // namespace

Builder::Builder(const std::string& name, int opset) : graph_(empty_graph(name, opset)) {}

ValueRef Builder::input(const std::string& name, DType dtype, const std::vector<Dimension>& shape) const {
  const ModelLock lock(graph_.model());
  check_new_port(graph_, "input", name, nullptr);
  if (dtype == DType::kUndefined) fail("input '{}' needs an element type", name);
  const Type type{dtype, from_dimensions(shape)};
  Value* value = names_of(graph_.model()).note(graph_.model().main.add_input(name, type));
  value->declared = Declaration{type};
  return {graph_, *value};
}

ValueRef Builder::constant(const Argument& elements, const std::string& name) const {
  const ModelLock lock(graph_.model());
  const std::string label = name.empty() ? name : name_prefix(graph_) + name;
  Value* value = block_for(graph_, {}).add_constant(label, make_weight(constant_from(elements)));
  return {graph_, *names_of(graph_.model()).note(value)};
}

void Builder::output(const std::string& name, const ValueRef& value,
                     const std::optional<std::vector<Dimension>>& shape) const {
  const ModelLock lock(graph_.model());
  check_new_port(graph_, "output", name, &value_in(graph_, value));
  Block& main = graph_.model().main;
  Value* result = bring_into(main, graph_, value);
  Port port{name};
  if (shape) {
    Type type = type_of_argument(value);
    const std::optional<Dims> declared = from_dimensions(shape);
    if (type.shape && contradicts(*type.shape, *declared)) {
      fail("output '{}' is {} and cannot have the shape {}", name, type.text(), to_string(*declared));
    }
    type.shape = declared;
    type.contents.reset();
    port.declared = Declaration{type};
    cache_of(graph_.model()).doubted.clear();
  }
  main.add_output(result, std::move(port));
  names_of(graph_.model()).note_output(main, main.ports().size() - 1);
}

std::vector<ValueRef> Builder::node(const std::string& op_type, const Arguments& inputs,
                                    const AttributeMap& attributes, size_t outputs,
                                    const std::string& domain) const {
  if (op_type.empty()) fail("an operator's name cannot be empty");
  Draft draft(graph_, inputs);
  return draft.keep(draft.add(op_type, inputs, attributes, outputs, domain == "ai.onnx" ? "" : domain));
}

Builder::Scope Builder::scope(const std::string& name) const {
  if (name.empty()) fail("a scope's name cannot be empty");
  return open_name_scope(graph_, name);
}

}  // namespace tensorgraft
