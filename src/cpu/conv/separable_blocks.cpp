#include <algorithm>

#include "cpu/conv/packed_filters.h"
#include "cpu/conv/planar_lines.h"
#include "cpu/conv/separable_step.h"
#include "cpu/fusions.h"
#include "kernels/conv/depthwise.h"
#include "ops/fused/group.h"
#include "rewrite/operands.h"

namespace tensorgraft {
namespace {

enum class Role { kNone, kPointwise, kFirstLayer, kDepthwise };

Role role_of(const Node& node) {
  if (!node.is("FusedConv", kOwnDomain) || node.output() == nullptr || node.input(1) == nullptr)
    return Role::kNone;
  const WeightPtr& weight = node.input(1)->constant();
  if (!weight || weight->dtype() != DType::kFloat32 || weight->shape().size() != 4 || weight->size() == 0)
    return Role::kNone;
  const Shape& shape = weight->shape();
  try {
    const Call call(node);
    const auto list = [&](const char* name, int64_t usual) {
      return call.has(name) && !call.get_ints(name).empty() ? call.get_ints(name) : Ints{usual};
    };
    const auto is_all = [&](const char* name, int64_t usual) {
      const Ints values = list(name, usual);
      return std::count(values.begin(), values.end(), usual) == std::ssize(values);
    };
    const int64_t groups = call.get_int("group");
    const int64_t step = list("strides", 1).back();
    if (!is_all("dilations", 1)) return Role::kNone;
    if (groups == shape[0] && shape[1] == 1 && DepthwiseLine::supports(shape[3], step, groups))
      return Role::kDepthwise;
    const Ints grouped = {1, shape[0], shape[1], shape[2], shape[3]};
    if (groups != 1 || PackedFilters::form_of(grouped) == PackedFilters::Form::kDots) return Role::kNone;
    if (shape[2] * shape[3] == 1 && is_all("strides", 1) && is_all("pads", 0)) return Role::kPointwise;
    return shape[1] < PlanarLines::kFewChannels && step <= 2 ? Role::kFirstLayer : Role::kNone;
  } catch (const Error&) {
    // A malformed node is left to its own step, which says what is wrong.
    return Role::kNone;
  }
}

/// Why the node's result cannot stay inside a block; empty if it can.
std::string why_kept_apart(const Node& node, const Node& reader) {
  if (node.input(SeparableBlock::kResidual) != nullptr) return fmt::format("{} has a residual", node.label());
  for (const Use& use : node.output()->uses()) {
    if (use.node != &reader || use.index != 0) return describe_other_use(*node.output(), use);
  }
  return {};
}

}  // namespace

void find_separable_block(Joining& j) {
  const auto take_source = [&](std::initializer_list<Role> roles) {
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
  if (role_of(root) == Role::kDepthwise) {
    // A pointwise reader will take the whole block.
    const Node& reader = *root.output()->uses().at(0).node;
    if (role_of(reader) == Role::kPointwise && j.may_join(reader) && why_kept_apart(root, reader).empty())
      return;
  } else if (role_of(root) != Role::kPointwise || !take_source({Role::kDepthwise})) {
    return;
  }
  take_source({Role::kPointwise, Role::kFirstLayer});
  for (const Node* member : j.members) {
    for (size_t i = 0; i < SeparableBlock::kInputs; ++i)
      j.inputs.push_back(i > 0 || j.inputs.empty() ? member->input(i) : nullptr);
  }
}

std::unique_ptr<Step> lower_separable_block(Lowering& lowering) {
  SeparableBlock block;
  const std::vector<Node*> members = members_of(lowering.node());
  for (size_t i = 0; i < members.size(); ++i) {
    const Role role = role_of(*members[i]);
    (role == Role::kDepthwise ? block.depthwise : i == 0 ? block.widening : block.narrowing) = members[i];
    block.is_first_layer = block.is_first_layer || role == Role::kFirstLayer;
    lowering.take(i * SeparableBlock::kInputs + 1);
  }
  return separable_step(block, lowering);
}

}  // namespace tensorgraft
