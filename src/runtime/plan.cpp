#include "runtime/plan.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "core/watch.h"
#include "runtime/elementwise_chain.h"
#include "runtime/loop_body.h"
#include "runtime/loop_caches.h"
#include "runtime/lowering.h"
#include "runtime/normed_layers.h"
#include "runtime/separable_blocks.h"
#include "runtime/sibling_layers.h"
#include "runtime/state/append.h"

namespace tensorgraft {
namespace {

bool can_be_bound(const Values& values) {
  return std::all_of(values.begin(), values.end(), [](const Value* value) {
    return value == nullptr || (value->type.is_tensor() && value->type.dtype != DType::kString);
  });
}

/// Gives the node a constant of the same type without elements, and frees the real one after its last reader.
void drop_constant(Node& node, size_t input) {
  Value* constant = node.input(input);
  const Weight& weight = *constant->constant();
  node.set_input(
      input, node.block().add_constant(constant->name,
                                       make_weight(Tensor::borrow(weight.dtype(), weight.shape(), nullptr))));
  if (constant->uses().empty()) node.block().erase(constant);
}

void lower(Node& node, Instruction& instruction, WeightStore& store, const Threads& threads) {
  Lowering lowering(node, store, threads);
  instruction.step = StepTable::lower(lowering);
  if (!instruction.step) return;
  for (const size_t input : lowering.taken()) drop_constant(node, input);
  instruction.needs_step = !lowering.taken().empty();
}

/// The order of `from`'s axes that gives this order to `to`, a reshaping of it that only splits axes.
Ints order_before_split(const Dims& from, const Dims& to, const Ints& order) {
  Ints sources;
  for (size_t axis = 0; axis < from.size(); ++axis) {
    Dim size = 1;
    do {
      if (sources.size() == to.size()) return {};
      size = size * to[sources.size()];
      sources.push_back(static_cast<int64_t>(axis));
    } while (size != from[axis]);
  }
  if (sources.size() != order.size() || order.size() != to.size()) return {};
  Ints merged = permuted(sources, order);
  merged.erase(std::unique(merged.begin(), merged.end()), merged.end());
  return merged.size() == from.size() ? merged : Ints();
}

Ints transposed_by(const Value& value, bool through_reshape = true) {
  if (value.uses().size() != 1) return {};
  if (const Node& reader = *value.uses()[0].node; through_reshape && reader.is("Reshape")) {
    const Value* split = reader.output();
    if (split == nullptr || !split->type.shape || !value.type.shape) return {};
    const Ints order = transposed_by(*split, false);
    return order.empty() ? order : order_before_split(*value.type.shape, *split->type.shape, order);
  }
  if (!value.uses()[0].node->is("Transpose")) return {};
  const Attribute* attribute = value.uses()[0].node->attribute("perm");
  const Ints* order = attribute != nullptr ? attribute->get<Ints>() : nullptr;
  if (order == nullptr) return {};
  const Ints axes = row_major(static_cast<int>(order->size()));
  return std::is_permutation(order->begin(), order->end(), axes.begin()) ? *order : Ints();
}

/// Whether the instruction only rearranges its first operand, for readers that may have it narrow.
bool passes_narrow_on(const Plan& plan, const Instruction& instruction) {
  const Node& node = instruction.call.node();
  const bool is_view = instruction.call.op().has(kReshape) || node.is("Transpose") || node.is("Slice") ||
                       node.is("Split") || node.is("Gather");
  return is_view && instruction.call.op().has(kMovement) &&
         std::all_of(instruction.results.begin(), instruction.results.end(),
                     [&](int slot) { return slot >= 0 && plan.slots[slot].may_be_narrow; });
}

/// Clears `may_be_narrow` wherever something needs all of a value's bits.
void keep_needed_precision(Plan& plan) {
  for (const int slot : plan.outputs) plan.slots[slot].may_be_narrow = false;
  for (auto reader = plan.instructions.rbegin(); reader != plan.instructions.rend(); ++reader) {
    for (size_t i = 0; i < reader->operands.size(); ++i) {
      if (reader->operands[i] < 0) continue;
      bool& may_be_narrow = plan.slots[reader->operands[i]].may_be_narrow;
      may_be_narrow = may_be_narrow && reader->step &&
                      (reader->step->narrows_input(i) || (i == 0 && passes_narrow_on(plan, *reader)));
    }
  }
}

}  // namespace

Plan::Plan(Block& block, WeightStore& store, const Threads& threads) {
  std::unordered_map<const Value*, int> numbers;
  const auto number = [&](const Values& values) {
    std::vector<int> found;
    for (const Value* value : values) {
      if (value == nullptr) {
        found.push_back(-1);
        continue;
      }
      const auto [entry, is_new] = numbers.try_emplace(value, slots.size());
      if (is_new) {
        const bool is_constant = value->kind() == Value::Kind::kConstant;
        slots.push_back({.constant = is_constant ? value->weight()->tensor() : Tensor(),
                         .transposed_by = transposed_by(*value),
                         .may_be_narrow = store.allows_bfloat16() && value->type.dtype == DType::kFloat32});
      }
      slots[entry->second].last_use = static_cast<int>(instructions.size());
      found.push_back(entry->second);
    }
    return found;
  };
  number(block.inputs());
  number(block.captures());

  const std::vector<LoopCache> open = open_caches(block);
  for (const LoopCache& cache : open) {
    caches.push_back(
        {cache.state, cache.axis, cache.added, number({cache.start})[0], number({cache.end})[0]});
    slots[caches.back().start].constant = slots[caches.back().end].constant = {};
  }
  const LoopBody loop(block, open);
  const ElementwiseChains chains(block, loop);
  const SeparableBlocks separable(block, loop);
  const SiblingLayers siblings(block, store);
  std::unordered_set<const Node*> fused_norms;
  bool changes_size = false;
  for (Node* node : block.nodes()) {
    if (chains.is_inside_a_chain(*node) || separable.is_inside_a_block(*node) || siblings.follows(*node) ||
        fused_norms.contains(node))
      continue;
    try {
      Instruction instruction{Call(*node)};
      instruction.is_dynamic =
          !node->bodies().empty() || !can_be_bound(node->inputs()) || !can_be_bound(node->outputs());
      instruction.extended_state = loop.extended_state(*node);
      if (instruction.extended_state >= 0) {
        instruction.is_dynamic = !appends_in_place(*node);
        extended_states.push_back(instruction.extended_state);
      }
      instruction.starts_segment =
          std::exchange(changes_size, loop.changes_size(*node)) != loop.changes_size(*node) ||
          (!loop.is_invariant(*node) && static_cast<int>(instructions.size()) == invariants);
      if (loop.is_invariant(*node)) ++invariants;
      Values results = node->outputs();
      if (appends_in_place(*node)) {
        instruction.step = append_step();
        instruction.operands = number(node->operands());
      } else if (std::optional<ElementwiseChains::Chain> chain = chains.ending_at(*node)) {
        instruction.step = std::move(chain->step);
        instruction.needs_step = chain->leaves != node->inputs();
        instruction.operands = number(chain->leaves);
      } else if (const SeparableBlock* convolutions = separable.ending_at(*node)) {
        instruction.step = lower_separable(*convolutions, store, threads);
        instruction.needs_step = true;
        for (Node* member : convolutions->nodes()) drop_constant(*member, 1);
        instruction.operands = number(convolutions->operands());
      } else if (const SiblingLayers::Group* group = siblings.led_by(*node)) {
        instruction.step = SiblingLayers::lower(*group, store, threads);
        instruction.needs_step = true;
        for (Node* member : *group) drop_constant(*member, 1);
        instruction.operands = number(SiblingLayers::operands_of(*group));
        results = SiblingLayers::results_of(*group);
      } else if (Node* norm = instruction.is_dynamic ? nullptr : NormedLayer::norm_after(*node, store)) {
        const NormedLayer layer = {node, norm};
        instruction.step = layer.lower(store, threads);
        instruction.needs_step = true;
        drop_constant(*node, 1);
        instruction.operands = number(layer.operands());
        results = layer.results();
        fused_norms.insert(norm);
      } else {
        if (!instruction.is_dynamic) lower(*node, instruction, store, threads);
        instruction.operands = number(node->operands());
      }
      // The reference kernel knows nothing of the inputs by which a State reaches a step.
      instruction.needs_step |= std::ssize(node->inputs()) > instruction.call.op().most_inputs;
      pace(kPace / 64);
      instruction.results = number(results);
      instructions.push_back(std::move(instruction));
    } catch (...) {
      rethrow_at(*node);
    }
  }
  outputs = number(block.outputs());
  keep_needed_precision(*this);
  for (int i = 0; i < invariants; ++i) {
    for (const int slot : instructions[i].results) {
      if (slot >= 0 && slots[slot].last_use >= invariants)
        slots[slot].last_use = static_cast<int>(instructions.size());
    }
  }
  if (block.owner() != nullptr && block.owner()->is("Loop"))
    carried = std::max<size_t>(block.inputs().size(), LoopBody::kControls) - LoopBody::kControls;
  trip_is_one_segment = invariants < std::ssize(instructions);
  for (int i = invariants; i < std::ssize(instructions); ++i) {
    if (instructions[i].is_dynamic || (i > invariants && instructions[i].starts_segment))
      trip_is_one_segment = false;
  }
  segments = decltype(segments)(instructions.size());
}

}  // namespace tensorgraft
