#include <algorithm>

#include "cpu/conv/conv_roles.h"
#include "cpu/conv/separable_step.h"
#include "cpu/fusions.h"
#include "ops/fused/group.h"

namespace tensorgraft {

void find_separable_block(Joining& j) {
  const auto take_source = [&](std::initializer_list<ConvRole> roles) {
    Node* source = j.members[0]->input(0)->producer();
    if (source == nullptr || std::count(roles.begin(), roles.end(), role_of(*source)) == 0 ||
        !j.may_join(*source))
      return false;
    if (std::string reason = why_kept_apart(*source, *j.members[0]); !reason.empty()) {
      j.match.refuse(std::move(reason));
      return false;
    }
    j.members.insert(j.members.begin(), source);
    return true;
  };
  Node& root = j.root();
  j.members = {&root};
  if (role_of(root) == ConvRole::kDepthwise) {
    // A pointwise reader will take the whole block.
    const Node& reader = *root.output()->uses().at(0).node;
    if (role_of(reader) == ConvRole::kPointwise && j.may_join(reader) && why_kept_apart(root, reader).empty())
      return;
  } else if (role_of(root) != ConvRole::kPointwise || !take_source({ConvRole::kDepthwise})) {
    return;
  }
  take_source({ConvRole::kPointwise, ConvRole::kFirstLayer});
  for (const Node* member : j.members) {
    for (size_t i = 0; i < SeparableBlock::kInputs; ++i)
      j.inputs.push_back(i > 0 || j.inputs.empty() ? member->input(i) : nullptr);
  }
}

std::unique_ptr<Step> lower_separable_block(Lowering& lowering) {
  SeparableBlock block;
  const std::vector<Node*> members = members_of(lowering.node());
  for (size_t i = 0; i < members.size(); ++i) {
    const ConvRole role = role_of(*members[i]);
    (role == ConvRole::kDepthwise ? block.depthwise : i == 0 ? block.widening : block.narrowing) = members[i];
    block.is_first_layer = block.is_first_layer || role == ConvRole::kFirstLayer;
    lowering.take(i * SeparableBlock::kInputs + 1);
  }
  return separable_step(block, lowering);
}

}  // namespace tensorgraft
