#include "edit/builder/draft.h"

#include <algorithm>

#include "core/arrays/convert.h"
#include "core/arrays/dtypes.h"
#include "edit/attributes.h"
#include "edit/builder/literals.h"
#include "edit/builder/place.h"
#include "edit/edit_cache.h"
#include "edit/function_types.h"
#include "edit/types.h"
#include "ops/call.h"
#include "ops/infer_types.h"
#include "ops/known_opsets.h"
#include "ops/registry.h"

namespace tensorgraft {
namespace {

/// Bounds what a mistaken count can allocate.
constexpr int64_t kMostOutputs = 1 << 20;

const Opset* imported(const Model& model, const std::string& domain) {
  for (const Opset& opset : model.info.opsets) {
    if (opset.domain == domain) return &opset;
  }
  return nullptr;
}

int version_for(const Model& model, const std::string& domain, const std::string& type) {
  if (const Opset* opset = imported(model, domain)) return opset->version;
  if (domain.empty()) return Builder::kDefaultOpset;
  if (domain == kServingDomain) return kServingVersion;
  // Version 4 of ai.onnx.ml has the most operators: the next withdraws the older tree ensembles.
  const std::vector<Signature>& signatures = signatures_of(domain, type);
  return std::max(domain == kMlDomain ? 4 : 1, signatures.empty() ? 1 : signatures.front().since);
}

/// Before opset 18 the number of outputs is all that says how many parts there are.
size_t split_count(const OpId& id, const Arguments& arguments, AttributeMap& attributes) {
  const auto found = attributes.find("num_outputs");
  if (found != attributes.end()) {
    const auto* count = std::get_if<int64_t>(&found->second);
    if (count == nullptr || *count < 1) fail("attribute 'num_outputs' must be a positive integer");
    const auto outputs = static_cast<size_t>(*count);
    if (id.version < 18) attributes.erase(found);
    return outputs;
  }
  const Type sizes = arguments.size() > 1 ? type_of_argument(arguments[1]) : Type();
  if (sizes.rank() != 1 || !sizes.shape->front().is_constant()) {
    fail("give either 'num_outputs' or a list of sizes whose length is known");
  }
  return sizes.shape->front().value();
}

/// Some inputs, such as a reduction's axes, are attributes in older operator sets.
void demote_inputs(const OpId& id, const Signature& signature, Arguments& arguments,
                   AttributeMap& attributes) {
  for (; !arguments.empty() && signature.input(arguments.size() - 1) == nullptr; arguments.pop_back()) {
    const Argument& argument = arguments.back();
    if (!argument.is_given()) continue;
    const std::vector<Signature>& all = signatures_of(id.domain, id.type);
    const auto later = std::find_if(all.begin(), all.end(), [&](const Signature& candidate) {
      return candidate.since > id.version && candidate.input(arguments.size() - 1) != nullptr;
    });
    if (later == all.end()) {
      fail("{} takes at most {} inputs but has {}", id.type, signature.inputs.size(), arguments.size());
    }
    const std::string& name = later->input(arguments.size() - 1)->name;
    const Signature::Setting* setting = signature.setting(name);
    const std::optional<Tensor> known = argument.value() ? argument.value()->constant() : argument.tensor();
    if (setting == nullptr || !known) {
      fail("input '{}' {} {}, but the graph has {}", name,
           setting != nullptr ? "must be a constant before" : "needs", opset_text(id.domain, later->since),
           id.version);
    }
    if (setting->kind == 'f' && known->size() == 1) {
      attributes[name] = to_vector<double>(*known)[0];
    } else if (!is_integer(known->dtype()) && known->size() > 0) {
      fail("input '{}' must hold integers but is {}", name, type_of_argument(argument).text());
    } else if (setting->kind == 'i' && known->size() == 1) {
      attributes[name] = to_vector<int64_t>(*known)[0];
    } else if (known->size() > 0) {
      attributes[name] = to_vector<int64_t>(*known);
    }
  }
}

void drop_unused_captures(Block& block) {
  for (Value* capture : Values(block.captures())) {
    if (capture->uses().empty()) block.erase(capture);
  }
  if (block.owner() != nullptr) drop_unused_captures(block.owner()->block());
}

}  // namespace

const Graph& graph_of(std::string_view what, const Arguments& arguments) {
  for (const Argument& argument : arguments) {
    if (argument.value()) return argument.value()->graph();
  }
  fail("{} needs a value among its inputs, to know its graph; make one with the builder's constant()", what);
}

Draft::Draft(Graph graph, const Arguments& arguments)
    : graph_(std::move(graph)), lock_(graph_.model()), block_(&block_for(graph_, arguments)) {
  ensure_types(graph_.model());
}

Draft::Draft(std::string_view what, const Arguments& arguments)
    : Draft(graph_of(what, arguments), arguments) {}

Draft::~Draft() {
  if (is_kept_) return;
  try {
    undo();
  } catch (const Error&) {
    // A body's callback has edited the graph and put a part of this draft to use, so that part stays.
    graph_.model().is_inferred = false;
  }
}

void Draft::undo() {
  for (; !nodes_.empty(); nodes_.pop_back()) block_->erase(nodes_.back());
  for (; !constants_.empty(); constants_.pop_back()) block_->erase(constants_.back());
  drop_unused_captures(*block_);
}

void Draft::commit() {
  Model& model = graph_.model();
  for (const Node* node : nodes_) {
    if (imported(model, node->op.domain) == nullptr)
      model.info.opsets.push_back({node->op.domain, node->op.version});
  }
  is_kept_ = true;
}

void Draft::adopt(FunctionRef<void()> callback) {
  const Node* last = block_->last_node();
  const size_t constant_count = block_->constants().size();
  const auto collect = [&] {
    if (last != nullptr && last->erased()) return;
    for (Node* node = last != nullptr ? last->next() : block_->first_node(); node != nullptr;
         node = node->next()) {
      nodes_.push_back(node);
    }
    const Values constants = block_->constants();
    for (size_t i = constant_count; i < constants.size(); ++i) constants_.push_back(constants[i]);
  };
  const bool is_open = block_->owner() == nullptr || current_body(graph_) == block_;
  const Builder::Scope scope = is_open ? nullptr : open_body(graph_, *block_);
  try {
    const Busy busy;
    callback();
  } catch (...) {
    collect();
    throw;
  }
  collect();
}

Value* Draft::place(const Argument& argument, DType dtype) {
  if (argument.value()) return bring_into(*block_, graph_, *argument.value());
  if (!argument.is_given()) return nullptr;
  return constants_.emplace_back(block_->add_constant("", make_weight(constant_from(argument, dtype))));
}

ValueRef Draft::value(const Argument& argument, DType dtype) {
  if (!argument.is_given()) fail("expected a value, an array or a literal but got nothing");
  return {graph_, *place(argument, dtype)};
}

Node& Draft::start(const std::string& type, const std::string& domain) {
  const std::string name = fmt::format("{}{}_{}", name_prefix(graph_), type, block_->node_count());
  Node* node = block_->add_node({domain, type, version_for(graph_.model(), domain, type)}, {}, 0);
  nodes_.push_back(node);
  node->name = name;
  return *node;
}

std::vector<ValueRef> Draft::finish(Node& node, size_t outputs) {
  if (outputs < 1 || outputs > kMostOutputs) {
    fail("a node must have 1 to {} outputs, not {}", kMostOutputs, static_cast<int64_t>(outputs));
  }
  const std::string path = NodeRef(graph_, node).path();
  std::vector<ValueRef> results;
  for (size_t i = 0; i < outputs; ++i) {
    results.emplace_back(graph_, *node.add_output(outputs == 1 ? path : fmt::format("{}:{}", path, i)));
  }
  names_of(graph_.model()).note(node);
  // Another domain's operator may be one that only some other runtime has.
  FunctionTypes calls(graph_.model());
  if (!calls.infer(node) && (node.op.domain.empty() || find_op(node) != nullptr)) infer_node(node);
  return results;
}

std::vector<ValueRef> Draft::add(const std::string& type, Arguments arguments, AttributeMap attributes,
                                 size_t outputs, const std::string& domain) {
  Node& node = start(type, domain);
  try {
    const Signature* signature = find_signature(node.op);
    if (outputs == 0 && node.is("Split")) outputs = split_count(node.op, arguments, attributes);
    if (signature != nullptr) demote_inputs(node.op, *signature, arguments, attributes);
    while (!arguments.empty() && !arguments.back().is_given()) arguments.pop_back();
    const std::vector<DType> dtypes = literal_types(type, signature, arguments);
    for (size_t i = 0; i < arguments.size(); ++i) {
      Argument& argument = arguments[i];
      const Signature::Input* input = signature != nullptr ? signature->input(i) : nullptr;
      if (input != nullptr && input->repeats && !argument.is_given()) fail("input {} cannot be left out", i);
      if (input != nullptr && input->is_list && argument.is_literal() && argument.tensor().rank() == 0) {
        argument = Argument::literal(argument.tensor().reshaped({1}));
      }
      node.set_input(i, place(argument, dtypes[i]));
    }
    for (const auto& [name, value] : attributes) {
      node.attributes.push_back(signature != nullptr ? checked_attribute(node.op, *signature, name, value)
                                                     : to_attribute(node.op, name, value));
    }
    if (signature != nullptr) check_input_types(node, *signature);
    return finish(node, outputs);
  } catch (const Error&) {
    rethrow_at(node);
  }
}

ValueRef Draft::operator()(const std::string& type, const Arguments& arguments,
                           const AttributeMap& attributes) {
  return add(type, arguments, attributes, 1)[0];
}

}  // namespace tensorgraft
