// Takes ONNX Runtime's blocks of channels out of a graph, by moving each Blocked down to an Unblocked.

#include <algorithm>

#include "ops/expansion.h"
#include "ops/fused/quantised_product.h"
#include "ops/microsoft/blocked_channels.h"
#include "rewrite/fusions/fusions.h"

namespace tensorgraft {
namespace {

/// The plain image that a value holds in blocks, or null.
Value* plain_image(const Value* value) {
  const Node* maker = value != nullptr ? value->producer() : nullptr;
  return maker != nullptr && maker->is("Blocked", kEngineDomain) ? maker->input(0) : nullptr;
}

Replacement cancel(Match& m, Emitter&) { return plain_image(m.root().input(0)); }

Replacement repeated_on(const Node& node, const Values& inputs, Emitter& e) {
  return emit_blocked(e, e.add(node.op, inputs, 1, node.attributes)->output());
}

/// Nothing may be broadcast but scalars, as the axes of a blocked image are not what its shape says.
Replacement pass_elementwise(Match& m, Emitter& e) {
  const Node& node = m.root();
  if (node.outputs().size() != 1 || std::ranges::none_of(node.inputs(), plain_image)) return nullptr;
  Values inputs = node.inputs();
  for (Value*& input : inputs) {
    if (input == nullptr || input->type.rank() == 0) continue;
    if (plain_image(input) == nullptr || !input->type.shape || input->type.shape != m.result()->type.shape)
      return m.refuse("an operand may be broadcast, or is not in blocks");
    input = plain_image(input);
  }
  return repeated_on(node, inputs, e);
}

Replacement pass_concat(Match& m, Emitter& e) {
  const Node& node = m.root();
  if (!std::ranges::all_of(node.inputs(), plain_image) || Call(node).get_int("axis") != 1) return nullptr;
  Values inputs = node.inputs();
  for (Value*& input : inputs) input = plain_image(input);
  return repeated_on(node, inputs, e);
}

Replacement expand_leftover(Match& m, Emitter& e) {
  Expansion expansion(Call(m.root()), e, m.root().inputs());
  expansion.run();
  return expansion.outputs();
}

Pattern engine_op(std::string_view type) { return pattern::op(type, {}, kEngineDomain); }

}  // namespace

void add_unblocking_rules(Rules& rules) {
  rules.push_back({"unblocking", engine_op("Unblocked"), cancel});
  rules.push_back({"unblocking", pattern::op_with(kElementwise), pass_elementwise});
  rules.push_back({"unblocking", pattern::op("Concat"), pass_concat});
}

void add_leftover_block_rules(Rules& rules) {
  for (const char* type : {"Blocked", "Unblocked"})
    rules.push_back({"expand", engine_op(type), expand_leftover});
}

}  // namespace tensorgraft
