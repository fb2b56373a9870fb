#include "edit/function_types.h"

#include "core/memory/limits.h"
#include "edit/edit_cache.h"
#include "edit/retype.h"
#include "edit/scopes.h"
#include "ir/clone.h"
#include "ir/function_calls.h"
#include "ops/infer_types.h"
#include "ops/registry.h"

namespace tensorgraft {
namespace {

/// A small file can expand without end. Calls past this many nodes get unknown types.
constexpr size_t kMostCopied = 300'000;

}  // namespace

const Function* FunctionTypes::callee(const Node& node) const {
  if (model_.functions.empty()) return nullptr;
  if ((node.op.domain == kOwnDomain || node.op.domain.empty()) && find_op(node) != nullptr) return nullptr;
  auto& functions = cache_of(model_).functions;
  for (size_t i = functions.empty() ? 0 : model_.functions.size(); i < model_.functions.size(); ++i) {
    const FunctionInfo& info = model_.functions[i]->info;
    functions.try_emplace({info.domain, info.name, info.overload}, model_.functions[i].get());
  }
  const auto found = functions.find({node.op.domain, node.op.type, node.op.overload});
  return found != functions.end() ? found->second : nullptr;
}

bool FunctionTypes::infer(Node& node) {
  const Function* function = callee(node);
  if (function == nullptr) return false;
  for (Value* result : node.outputs()) {
    if (result != nullptr) result->type = {};
  }
  const int outer = std::exchange(depth_, depth_ + 1 + depth_of(node));
  try {
    if (depth_ <= kDeepestBody && copied_ <= kMostCopied) infer_call(node, *function);
  } catch (const Error&) {
    // The types stay unknown, and a Session says what is wrong with the call.
  }
  depth_ = outer;
  return true;
}

void FunctionTypes::infer_call(Node& call, const Function& function) {
  Block instance;
  ValueMap map;
  copy_block(function.body, instance, map);
  copied_ += map.size();
  const Values formals = instance.inputs();
  for (size_t i = 0; i < formals.size(); ++i) {
    Value* actual = call.input(i);
    if (actual == nullptr) {
      leave_out(formals[i]);
    } else if (may_decide_shapes(*actual)) {
      instance.freeze_input(formals[i], weight_behind(*actual));
    } else {
      formals[i]->type = actual->type;
    }
  }
  instance.for_each_node([&](Node& node) {
    // A graph that the call passes in may itself refer to an attribute, and so be copied without end.
    if (depth_of(node) < kDeepestBody && ++copied_ <= kMostCopied) resolve_attributes(node, call, function);
  });
  infer_types(instance);
  for (size_t i = 0; i < std::min(call.outputs().size(), instance.outputs().size()); ++i) {
    if (call.output(i) != nullptr) call.output(i)->type = instance.outputs()[i]->type;
  }
}

}  // namespace tensorgraft
