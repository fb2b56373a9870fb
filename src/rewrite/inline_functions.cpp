#include "rewrite/inline_functions.h"

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "core/memory/limits.h"
#include "ir/clone.h"
#include "ir/function_calls.h"
#include "ops/call.h"
#include "ops/registry.h"

namespace tensorgraft {
namespace {

/// Far above any real model, and low enough that a small file cannot fill the memory or the stack.
constexpr size_t kFreeNodes = 100'000;
constexpr size_t kMostCopiesOfEachNode = 200;
constexpr size_t kDeepestCall = 200;
/// About what a node and a value take in memory. A node that takes more counts as several.
constexpr size_t kNodeBytes = 1024;
constexpr size_t kValueBytes = 128;

size_t bytes_of(const Attribute& attribute) {
  size_t bytes = sizeof attribute + attribute.name.size() + attribute.extras.size();
  if (const auto* text = attribute.get<std::string>()) bytes += text->size();
  if (const auto* ints = attribute.get<Ints>()) bytes += std::span(*ints).size_bytes();
  if (const auto* floats = attribute.get<std::vector<float>>()) bytes += std::span(*floats).size_bytes();
  if (const auto* texts = attribute.get<std::vector<std::string>>()) {
    for (const std::string& text : *texts) bytes += sizeof(std::string) + text.size();
  }
  return bytes;
}

size_t bytes_of(const Values& values) {
  size_t bytes = values.size() * kValueBytes;
  for (const Value* value : values) bytes += value != nullptr ? value->name.size() : 0;
  return bytes;
}

/// Apart from its nodes.
size_t bytes_of(const Block& block) {
  return bytes_of(block.inputs()) + bytes_of(block.constants()) + bytes_of(block.outputs());
}

size_t counted_nodes(const Node& node) {
  size_t bytes = node.name.size() + node.op.type.size() + node.extras.size() + bytes_of(node.outputs()) +
                 node.inputs().size() * sizeof(Use);
  for (const Attribute& attribute : node.attributes) bytes += bytes_of(attribute);
  for (const Body& body : node.bodies()) bytes += bytes_of(*body.block);
  return 1 + bytes / kNodeBytes;
}

class Inliner {
 public:
  explicit Inliner(const Model& model) {
    size_t nodes = 0;
    const auto count = [&](const Node& node) { nodes += counted_nodes(node); };
    model.main.for_each_node(count);
    for (const auto& function : model.functions) {
      functions_.try_emplace({function->info.domain, function->info.name, function->info.overload},
                             function.get());
      function->body.for_each_node(count);
    }
    most_copied_ = std::min(kFreeNodes + kMostCopiesOfEachNode * nodes, kMostNodes);
  }

  /// Inlines the calls from `first` up to `end`, which is null for the end of the block.
  void inline_calls(Node* first, const Node* end) {
    for (Node* next = first; next != end;) {
      Node* node = std::exchange(next, next->next());
      for (const Body& body : node->bodies()) inline_calls(body.block->first_node(), nullptr);
      const Function* function = callee(*node);
      if (function == nullptr) continue;
      try {
        // From the outside in, so that each node is copied once however deep its function is called.
        Node* previous = node->previous();
        inline_call(*node, *function);
        active_.push_back(function);
        inline_calls(previous != nullptr ? previous->next() : node->block().first_node(), next);
        active_.pop_back();
      } catch (...) {
        rethrow_at(*node);
      }
    }
  }

 private:
  const Function* callee(const Node& node) const {
    if ((node.op.domain == kOwnDomain || node.op.domain.empty()) && find_op(node) != nullptr) return nullptr;
    const auto found = functions_.find({node.op.domain, node.op.type, node.op.overload});
    return found != functions_.end() ? found->second : nullptr;
  }

  void count_copied(size_t nodes) {
    copied_ += nodes;
    if (copied_ <= most_copied_) return;
    fail(ErrorKind::kUnsupported, "the functions expand to over {} nodes, which is the limit for this model",
         most_copied_);
  }

  void check_call(const Node& call, const Function& function) const {
    const std::string& name = function.info.name;
    if (std::find(active_.begin(), active_.end(), &function) != active_.end()) {
      fail(ErrorKind::kInvalidModel, "function {} calls itself", name);
    }
    if (active_.size() >= kDeepestCall)
      fail(ErrorKind::kUnsupported, "functions nest over {} deep, which is the limit", kDeepestCall);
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
    count_copied(bytes_of(function.body) / kNodeBytes);
    for (Node* node : instance.nodes()) node->name = call.label() + "/" + node->label();
    const int depth = depth_of(call);
    instance.for_each_node([&](Node& node) {
      if (depth + depth_of(node) > kDeepestBody) {
        fail(ErrorKind::kUnsupported, "graphs would be nested more than {} deep, which is the limit",
             kDeepestBody);
      }
      resolve_attributes(node, call, function);
      count_copied(counted_nodes(node));
    });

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

  /// By domain, name and overload.
  std::map<std::array<std::string_view, 3>, const Function*> functions_;
  std::vector<const Function*> active_;
  size_t copied_ = 0;
  size_t most_copied_;
};

}  // namespace

void inline_functions(Model& model) {
  if (model.functions.empty()) return;
  Inliner(model).inline_calls(model.main.first_node(), nullptr);
  model.functions.clear();
  model.edit_cache.reset();
}

}  // namespace tensorgraft
