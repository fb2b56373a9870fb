#include "rewrite/inline_functions.h"

#include <algorithm>

#include "ir/clone.h"
#include "ops/call.h"
#include "ops/registry.h"

namespace tensorgraft {
namespace {

/// Far above any real model, and low enough that a small file cannot fill the memory or the stack.
constexpr int64_t kMostInlinedNodes = 2'000'000;
constexpr size_t kDeepestCall = 200;

const Attribute* actual_attribute(const Node& call, const Function& function, const std::string& name) {
  if (const Attribute* given = call.attribute(name)) return given;
  for (const Attribute& fallback : function.info.defaults) {
    if (fallback.name == name) return &fallback;
  }
  return nullptr;
}

void resolve_attributes(Node& node, const Node& call, const Function& function) {
  Attributes resolved;
  for (const Attribute& attribute : node.attributes) {
    const auto* reference = attribute.get<Attribute::Reference>();
    if (reference == nullptr) {
      resolved.push_back(attribute);
    } else if (const Attribute* actual = actual_attribute(call, function, reference->name)) {
      resolved.emplace_back(attribute.name, actual->content);
    } else if (const Block* body = call.body(reference->name)) {
      if (!body->captures().empty()) {
        fail(ErrorKind::kUnsupported, "the graph '{}', passed to a function, cannot read outer values",
             reference->name);
      }
      ValueMap map;
      copy_block(*body, node.add_body(attribute.name), map);
    }
  }
  node.attributes = std::move(resolved);
}

/// Makes each reader of `value` leave that input out.
void leave_out(Value* value) {
  while (!value->uses().empty()) {
    const Use use = value->uses().back();
    if (use.capture != nullptr) {
      leave_out(use.capture);
    } else if (use.node->is_return()) {
      fail(ErrorKind::kInvalidModel, "the function returns its input '{}', which the call leaves out",
           value->name);
    } else {
      use.node->set_input(use.index, nullptr);
    }
  }
  value->block().erase(value);
}

class Inliner {
 public:
  explicit Inliner(const Model& model) : model_(&model) {}

  void inline_calls(Block& block) {
    for (Node* node : block.nodes()) {
      for (const Body& body : node->bodies()) inline_calls(*body.block);
      const Function* function = callee(*node);
      if (function == nullptr) continue;
      try {
        inline_call(*node, *function);
      } catch (...) {
        rethrow_at(*node);
      }
    }
  }

 private:
  const Function* callee(const Node& node) const {
    if ((node.op.domain == kOwnDomain || node.op.domain.empty()) && find_op(node) != nullptr) return nullptr;
    for (const auto& function : model_->functions) {
      const FunctionInfo& info = function->info;
      if (node.is(info.name, info.domain) && info.overload == node.op.overload) return function.get();
    }
    return nullptr;
  }

  void check_call(const Node& call, const Function& function) const {
    const std::string& name = function.info.name;
    if (std::find(active_.begin(), active_.end(), &function) != active_.end()) {
      fail(ErrorKind::kInvalidModel, "function {} calls itself", name);
    }
    if (active_.size() >= kDeepestCall)
      fail(ErrorKind::kUnsupported, "functions nest over {} deep", kDeepestCall);
    if (copied_ > kMostInlinedNodes) {
      fail(ErrorKind::kUnsupported, "the functions expand to over {} nodes", kMostInlinedNodes);
    }
    const Block& body = function.body;
    if (call.inputs().size() > body.inputs().size() || call.outputs().size() > body.outputs().size()) {
      fail(ErrorKind::kInvalidModel, "function {} has {} inputs and {} outputs, but is called with {} and {}",
           name, body.inputs().size(), body.outputs().size(), call.inputs().size(), call.outputs().size());
    }
  }

  void inline_call(Node& call, const Function& function) {
    check_call(call, function);
    Block instance;
    ValueMap map;
    copy_block(function.body, instance, map);
    const Values formals = instance.inputs();
    map.clear();
    for (size_t i = 0; i < formals.size(); ++i) {
      if (call.input(i) == nullptr) leave_out(formals[i]);
      map[formals[i]] = call.input(i);
    }
    instance.for_each_node([&](Node& node) {
      resolve_attributes(node, call, function);
      ++copied_;
    });
    for (Node* node : instance.nodes()) node->name = call.label() + "/" + node->label();
    active_.push_back(&function);
    inline_calls(instance);
    active_.pop_back();

    // Names inside a function are not the model's, and must not hide those that are.
    for (const Node* node : instance.nodes()) {
      for (Value* result : node->outputs()) {
        if (result != nullptr) result->name.clear();
      }
    }
    Block& block = call.block();
    copy_nodes(instance, block, map, &call);
    for (size_t i = 0; i < call.outputs().size(); ++i) {
      if (call.output(i) == nullptr) continue;
      Value* result = map.at(instance.outputs()[i]);
      if (!result->name.empty())
        result = block.add_node({"", "Identity", kNewestOpset}, {result}, 1, &call)->output();
      result->name = call.output(i)->name;
      call.output(i)->replace_uses_with(result);
    }
    block.erase(&call);
  }

  const Model* model_;
  std::vector<const Function*> active_;
  int64_t copied_ = 0;
};

}  // namespace

void inline_functions(Model& model) {
  if (model.functions.empty()) return;
  Inliner(model).inline_calls(model.main);
  model.functions.clear();
}

}  // namespace tensorgraft
