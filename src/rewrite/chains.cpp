#include "rewrite/chains.h"

#include <algorithm>

#include "ops/call.h"
#include "ops/fused/group.h"
#include "rewrite/operands.h"

namespace tensorgraft {

void find_chain(Grouping& group, Match& match, const ChainLinks& links,
                FunctionRef<bool(const Node&)> may_join) {
  const auto links_in = [&](const Node& node) -> size_t {
    if (!is_group(node)) return links.is_link(node) ? 1 : 0;
    return Call(node).get_string("pass") == kChainPass ? body_of_group(node).node_count() : 0;
  };
  const auto arrays_of = [&](const Node& node) {
    return is_group(node) ? node.inputs() : links.arrays_of(node);
  };
  Node& root = match.root();
  if (is_group(root) || links_in(root) == 0) return;
  std::vector<Node*>& members = group.members = {&root};
  const auto is_member = [&](const Node* node) {
    return std::count(members.begin(), members.end(), node) > 0;
  };
  size_t length = 1;
  // A source joins once all its readers have, so the members come last to first.
  for (size_t next = 0; next < members.size(); ++next) {
    for (const Value* input : arrays_of(*members[next])) {
      Node* source = input->producer();
      const size_t more = source != nullptr && !is_member(source) ? links_in(*source) : 0;
      if (more == 0 || length + more > links.most || !may_join(*source)) continue;
      const auto other = std::find_if(input->uses().begin(), input->uses().end(),
                                      [&](const Use& use) { return !is_member(use.node); });
      if (other != input->uses().end()) {
        match.refuse(describe_other_use(*input, *other));
      } else if (!same_shape(input, root.output())) {
        match.refuse(fmt::format("{} may not have the result's shape", source->label()));
      } else {
        members.push_back(source);
        length += more;
      }
    }
  }
  std::reverse(members.begin(), members.end());
  for (const Node* member : members) {
    for (Value* input : arrays_of(*member)) {
      if (!is_member(input->producer()) && std::count(group.inputs.begin(), group.inputs.end(), input) == 0)
        group.inputs.push_back(input);
    }
  }
}

size_t number_in_chain(const Node& group, const Values& values, const Value* value) {
  // The body has its own handles on constants.
  for (size_t i = 0; value->constant() && i < group.inputs().size(); ++i) {
    if (group.input(i)->constant() == value->constant()) return i;
  }
  return std::find(values.begin(), values.end(), value) - values.begin();
}

}  // namespace tensorgraft
