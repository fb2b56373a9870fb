#include "rewrite/fused_functions.h"

#include <algorithm>
#include <map>
#include <set>

#include "ir/dead_code.h"
#include "ops/expansion.h"
#include "ops/registry.h"
#include "rewrite/common_subexpressions.h"
#include "rewrite/opset.h"

namespace tensorgraft {
namespace {

constexpr int64_t kIrWithOverloads = 10;

void expand_nested(Block& body) {
  for (Node* node = body.first_node(); node != nullptr;) {
    const Node* previous = node->previous();
    const bool expanded = node->op.domain == kOwnDomain && expand_node(*node);
    node = !expanded ? node->next() : previous != nullptr ? previous->next() : body.first_node();
  }
}

}  // namespace

std::unique_ptr<Function> define_fused(const Node& node, int opset) {
  const Call call(node);
  auto function = std::make_unique<Function>();
  // Every attribute is declared, as a call may set only those.
  function->info = {.domain = node.op.domain,
                    .name = node.op.type,
                    .opsets = {{"", opset}},
                    .attribute_names = call.op().attribute_names()};
  Block& body = function->body;
  Values inputs;
  for (const Value* given : node.inputs()) {
    Value* formal = body.add_input(fmt::format("input_{}", inputs.size()), given ? given->type : Type());
    inputs.push_back(given != nullptr ? formal : nullptr);
  }
  Expansion expansion(call, Emitter(body, nullptr, ""), inputs);
  expansion.run();
  for (Value* result : expansion.outputs()) {
    if (result == nullptr) fail(ErrorKind::kUnsupported, "a function cannot leave out an output");
    body.add_output(result, {fmt::format("output_{}", body.outputs().size())});
  }
  expand_nested(body);
  remove_dead_code(body);
  lower_to_opset(body, opset);
  merge_common_subexpressions(body);
  for (Node* inner : body.nodes()) inner->name.clear();
  return function;
}

void define_fused_operators(Model& model, int opset) {
  // The user's own functions, if they were not inlined, may call the old definitions.
  std::set<std::pair<std::string, std::string>> taken;
  for (const auto& function : model.functions) {
    function->body.for_each_node([&](const Node& node) {
      if (node.op.domain == kOwnDomain) taken.emplace(node.op.type, node.op.overload);
    });
  }
  std::erase_if(model.functions, [&](const auto& function) {
    const FunctionInfo& info = function->info;
    return info.domain == kOwnDomain && Registry::get().find({info.domain, info.name, 1}) != nullptr &&
           !taken.contains({info.name, info.overload});
  });

  std::map<std::string, std::string> overloads;
  std::map<std::string, int> counts;
  model.main.for_each_node([&](Node& node) {
    if (node.op.domain != kOwnDomain || find_op(node) == nullptr) return;
    std::unique_ptr<Function> function = define_fused(node, opset);
    const auto [entry, is_new] = overloads.try_emplace(node.op.type + structure_of(function->body));
    if (is_new) {
      do {
        entry->second = std::to_string(++counts[node.op.type]);
      } while (taken.contains({node.op.type, entry->second}));
      function->info.overload = entry->second;
      model.functions.push_back(std::move(function));
    }
    node.op.overload = entry->second;
  });
  if (!overloads.empty()) model.info.ir_version = std::max(model.info.ir_version, kIrWithOverloads);
}

}  // namespace tensorgraft
