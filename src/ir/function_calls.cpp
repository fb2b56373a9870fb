#include "ir/function_calls.h"

#include "core/fail.h"
#include "ir/clone.h"

namespace tensorgraft {
namespace {

const Attribute* actual_attribute(const Node& call, const Function& function, const std::string& name) {
  if (const Attribute* given = call.attribute(name)) return given;
  for (const Attribute& fallback : function.info.defaults) {
    if (fallback.name == name) return &fallback;
  }
  return nullptr;
}

}  // namespace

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

int depth_of(const Node& node) {
  return node.block().owner() != nullptr ? 1 + depth_of(*node.block().owner()) : 0;
}

}  // namespace tensorgraft
