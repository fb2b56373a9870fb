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

/// Gives each slot what all its readers want, or `none` if they differ. `wish` may look at the slots of a
/// reader's results.
template <class T, class Wish>
void agree_among_readers(Plan& plan, T Slot::*agreed, T none, Wish wish) {
  std::vector<bool> is_read(plan.slots.size());
  for (const int slot : plan.outputs) is_read[slot] = true;
  for (auto reader = plan.instructions.rbegin(); reader != plan.instructions.rend(); ++reader) {
    for (size_t i = 0; i < reader->operands.size(); ++i) {
      const int slot = reader->operands[i];
      const std::optional<T> wished = slot >= 0 ? wish(*reader, i) : std::nullopt;
      if (!wished) continue;
      T& value = plan.slots[slot].*agreed;
      value = !is_read[slot] || value == *wished ? *wished : none;
      is_read[slot] = true;
    }
  }
}

/// What all the results of a view have, or `none`.
template <class T>
T shared_by_results(const Plan& plan, const Instruction& view, T Slot::*field, T none) {
  const auto of = [&](int slot) { return slot >= 0 ? plan.slots[slot].*field : none; };
  const T first = of(view.results[0]);
  return std::all_of(view.results.begin(), view.results.end(), [&](int slot) { return of(slot) == first; })
             ? first
             : none;
}

void find_narrow_values(Plan& plan) {
  constexpr DType kWide = DType::kUndefined;
  agree_among_readers(plan, &Slot::narrow, kWide, [&](const Instruction& reader, size_t i) {
    const bool rearranges =
        i == 0 && reader.is_view && reader.call.op().has(kMovement) && !reader.call.node().is("Expand");
    if (rearranges) return std::optional(shared_by_results(plan, reader, &Slot::narrow, kWide));
    const bool narrows = reader.step && reader.step->narrows_input(i) &&
                         reader.call.node().input(i)->type.dtype == DType::kFloat32;
    return std::optional(narrows ? reader.step->narrow_type() : kWide);
  });
}

void find_readers_memories(Plan& plan) {
  using Memory = const MemorySpace*;
  agree_among_readers<Memory>(
      plan, &Slot::read_in, nullptr, [&](const Instruction& reader, size_t i) -> std::optional<Memory> {
        if (reader.call.op().has(kShapeOnly)) return std::nullopt;
        if (reader.is_view && i == 0) return shared_by_results<Memory>(plan, reader, &Slot::read_in, nullptr);
        return reader.backend != nullptr ? &reader.backend->memory() : &MemorySpace::host();
      });
}

}  // namespace

Plan::Plan(Block& block, const Placement& placement, const Threads& threads)
    : backends(&placement.backends()) {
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
                         .transposed_by = transposed_by(*value)});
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
  state_memories.resize(block.outputs().size());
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
        state_memories[instruction.extended_state] = &placement.memory_of(*node);
      }
      instruction.starts_segment =
          std::exchange(changes_size, loop.changes_size(*node)) != loop.changes_size(*node) ||
          (!loop.is_invariant(*node) && static_cast<int>(instructions.size()) == invariants);
      if (loop.is_invariant(*node)) ++invariants;
      if (appends_in_place(*node) && placement.memory_of(*node).is_host()) {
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
  find_narrow_values(*this);
  find_readers_memories(*this);
  for (int i = 0; i < invariants; ++i) {
    for (const int slot : instructions[i].results) {
      if (slot >= 0 && slots[slot].last_use >= invariants)
        slots[slot].last_use = static_cast<int>(instructions.size());
    }
  }
  if (block.owner() != nullptr && block.owner()->is("Loop"))
    carried = std::max<size_t>(block.inputs().size(), LoopBody::kControls) - LoopBody::kControls;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const bool is_carried = i >= 1 && i <= carried;
    if (is_carried && state_memories[i - 1] != nullptr) continue;
    int64_t& most = slots[outputs[i]].most_fetched;
    most = std::max(most, is_carried ? kMostHandedOver : INT64_MAX);
  }
  trip_is_one_segment = invariants < std::ssize(instructions);
  for (int i = invariants; i < std::ssize(instructions); ++i) {
    if (instructions[i].is_dynamic || (i > invariants && instructions[i].starts_segment))
      trip_is_one_segment = false;
  }
  segments = decltype(segments)(instructions.size());
}

}  // namespace tensorgraft
