#include "runtime/plan/plan.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "core/threads/watch.h"
#include "ops/fused/group.h"
#include "runtime/loops/loop_body.h"
#include "runtime/loops/loop_caches.h"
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
  const WeightPtr weight = constant->constant();
  node.set_input(input,
                 node.block().add_constant(
                     constant->name, make_weight(Tensor::borrow(weight->dtype(), weight->shape(), nullptr))));
  if (constant->uses().empty()) node.block().erase(constant);
  if (!is_group(node)) return;
  for (Node* member : members_of(node)) {
    for (size_t i = 0; i < member->inputs().size(); ++i) {
      if (member->input(i) != nullptr && member->input(i)->constant() == weight) drop_constant(*member, i);
    }
  }
}

void lower(Node& node, Instruction& instruction, const Placement& placement, const Threads& threads) {
  auto [lowered, backend] = placement.lower(node, threads);
  for (const size_t input : lowered.taken) drop_constant(node, input);
  instruction.step = std::move(lowered.step);
  instruction.backend = backend;
  instruction.is_view = instruction.step && backend == nullptr;
  instruction.needs_step = !lowered.taken.empty();
}

/// Sends the constants that a device's step reads to that device, once.
void upload_constants(const Instruction& instruction, std::vector<Slot>& slots) {
  if (instruction.backend == nullptr || instruction.backend->memory().is_host()) return;
  const MemorySpace& memory = instruction.backend->memory();
  for (const int number : instruction.operands) {
    if (number < 0 || slots[number].constant.bytes() == nullptr) continue;
    std::vector<SlotValue>& uploads = slots[number].uploads;
    if (std::none_of(uploads.begin(), uploads.end(),
                     [&](const SlotValue& held) { return held.device == &memory; }))
      uploads.push_back(SlotValue::upload(slots[number].constant, memory));
  }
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
  return instruction.is_view && instruction.call.op().has(kMovement) &&
         !instruction.call.node().is("Expand") &&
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

Plan::Plan(Block& block, const Placement& placement, const Threads& threads) {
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
                         .may_be_narrow = value->type.dtype == DType::kFloat32});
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
  bool changes_size = false;
  for (Node* node : block.nodes()) {
    try {
      Instruction instruction{Call(*node)};
      instruction.is_dynamic = (!node->bodies().empty() && !is_group(*node)) ||
                               !can_be_bound(node->inputs()) || !can_be_bound(node->outputs());
      instruction.extended_state = loop.extended_state(*node);
      if (instruction.extended_state >= 0) {
        instruction.is_dynamic = !appends_in_place(*node);
        extended_states.push_back(instruction.extended_state);
      }
      instruction.starts_segment =
          std::exchange(changes_size, loop.changes_size(*node)) != loop.changes_size(*node) ||
          (!loop.is_invariant(*node) && static_cast<int>(instructions.size()) == invariants);
      if (loop.is_invariant(*node)) ++invariants;
      if (appends_in_place(*node)) {
        instruction.step = append_step();
      } else if (!instruction.is_dynamic) {
        lower(*node, instruction, placement, threads);
      }
      instruction.operands = number(node->operands());
      // The reference kernel knows nothing of the inputs by which a State reaches a step.
      instruction.needs_step |= reads_state(*node);
      pace(kPace / 64);
      upload_constants(instruction, slots);
      instruction.results = number(node->outputs());
      instructions.push_back(std::move(instruction));
    } catch (...) {
      rethrow_at(*node);
    }
  }
  outputs = number(block.outputs());
  for (const int slot : outputs) slots[slot].is_result = true;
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
