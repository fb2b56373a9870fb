#include "runtime/separable_blocks.h"

#include <algorithm>

#include "kernels/depthwise.h"
#include "rewrite/passes.h"
#include "runtime/packed_filters.h"
#include "runtime/planar_lines.h"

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

/// The node that alone reads this one's result, as its image, if the two can share a step.
Node* sole_reader(const Node& node, const LoopBody& loop) {
  const Value& result = *node.output();
  if (result.uses().size() != 1 || node.input(SeparableBlock::kResidual) != nullptr) return nullptr;
  Node* reader = result.uses()[0].node;
  return reader->input(0) == &result && loop.is_invariant(node) == loop.is_invariant(*reader) ? reader
                                                                                              : nullptr;
}

}  // namespace

SeparableBlocks::SeparableBlocks(const Block& block, const LoopBody& loop) {
  for (Node* node : block.nodes()) {
    if (role_of(*node) != Role::kDepthwise) continue;
    SeparableBlock found = {.depthwise = node};
    if (Node* before = node->input(0)->producer(); before != nullptr && !members_.contains(before)) {
      const Role role = role_of(*before);
      if ((role == Role::kPointwise || role == Role::kFirstLayer) && sole_reader(*before, loop) == node) {
        found.widening = before;
        found.is_first_layer = role == Role::kFirstLayer;
      }
    }
    if (Node* after = sole_reader(*node, loop); after != nullptr && role_of(*after) == Role::kPointwise)
      found.narrowing = after;
    const std::vector<Node*> nodes = found.nodes();
    if (nodes.size() == 1) continue;
    for (size_t i = 1; i < nodes.size(); ++i) prepend_sources(*nodes[i], *nodes[i - 1]);
    members_.insert(nodes.begin(), nodes.end());
    by_last_.emplace(nodes.back(), found);
  }
}

const SeparableBlock* SeparableBlocks::ending_at(const Node& node) const {
  const auto found = by_last_.find(&node);
  return found != by_last_.end() ? &found->second : nullptr;
}

}  // namespace tensorgraft
