#include "rewrite/grouping.h"

#include <algorithm>

#include "ir/clone.h"
#include "ops/fused/group.h"

namespace tensorgraft {
namespace {

void copy_member(const Node& member, Block& body, ValueMap& map) {
  for (const Value* input : member.inputs()) {
    if (input != nullptr && input->constant() && !map.contains(input))
      map[input] = body.add_constant(input->name, input->constant());
  }
  if (!is_group(member)) {
    copy_node(member, body, map);
    return;
  }
  const Block& inner = body_of_group(member);
  for (size_t i = 0; i < inner.inputs().size(); ++i) {
    if (member.input(i) != nullptr) map[inner.inputs()[i]] = map.at(member.input(i));
  }
  for (const Node* node : inner.nodes()) copy_member(*node, body, map);
  for (size_t i = 0; i < inner.outputs().size(); ++i) map[member.output(i)] = map.at(inner.outputs()[i]);
}

}  // namespace

Replacement Grouping::emit(const Match& match) const {
  Node& root = match.root();
  Node& group = *root.block().add_node({std::string(kEngineDomain), "Group", 1}, inputs, 0, &root);
  group.name = root.label();
  group.attributes = {{"backend", backend}, {"lead", root.op.type}, {"pass", pass}};
  Block& body = group.add_body("");
  ValueMap map;
  for (const Value* input : inputs) {
    Value* inner = input != nullptr ? body.add_input(input->name, input->type) : body.add_input("");
    if (input != nullptr && !input->constant()) map.try_emplace(input, inner);
  }
  const auto is_inside = [&](const Use& use) {
    return std::count(members.begin(), members.end(), use.node) > 0;
  };
  Replacement replacement = Values(root.outputs().size());
  bool follows_root = false;
  for (const Node* member : members) {
    copy_member(*member, body, map);
    for (Value* result : member->outputs()) {
      if (result == nullptr) continue;
      if (std::all_of(result->uses().begin(), result->uses().end(), is_inside)) {
        // It needs no successor, but the driver must know that this reader of the root goes too.
        if (follows_root) replacement.others.emplace_back(result, nullptr);
        continue;
      }
      body.add_output(map.at(result));
      Value* output = group.add_output(result->name);
      output->type = result->type;
      if (member == &root) {
        replacement.values[result->index()] = output;
      } else {
        replacement.others.emplace_back(result, output);
      }
    }
    follows_root = follows_root || member == &root;
  }
  return replacement;
}

}  // namespace tensorgraft
