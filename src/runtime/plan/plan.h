#pragma once

#include <memory>
#include <unordered_map>
#include <vector>

#include "ir/block.h"
#include "runtime/placement.h"
#include "runtime/plan/segment.h"
#include "runtime/recently_used.h"

namespace tensorgraft {

/// A node with its values numbered.
struct Instruction {
  Call call;
  std::vector<int> operands;  ///< Slots; -1 for an input that was left out.
  std::vector<int> results;
  std::unique_ptr<Step> step;        ///< Null if the reference kernel does the work.
  const Backend* backend = nullptr;  ///< Null if the step is the runtime's own.
  bool is_view = false;     ///< Whether the step runs where its first operand lies, and not on the host.
  bool needs_step = false;  ///< Whether the reference kernel cannot stand in for the step.
  bool is_dynamic = false;  ///< Whether it is known from the start that it cannot be bound.
  /// Set where a Loop's body passes between steps whose sizes change at each trip and steps whose sizes do
  /// not, so that the latter stay bound.
  bool starts_segment = false;
  int extended_state = -1;  ///< As `LoopBody::extended_state`.
};

/// A value's place in a plan.
struct Slot {
  /// The last instruction that reads it; past the end for an output of the block.
  int last_use = -1;
  /// A result of the block goes to the host with its segment, unless it has more bytes than this.
  int64_t most_fetched = -1;
  /// The memory of all the steps that read it, through views too; null if they differ.
  const MemorySpace* read_in = nullptr;
  /// A constant's value. One that every reader has taken has a shape but no elements.
  Tensor constant;
  /// Its copy in the memory of each device whose steps read it.
  std::vector<SlotValue> uploads;
  /// The permutation of the Transpose that is its only reader, perhaps after a Reshape that splits axes.
  Ints transposed_by;
  /// The 16-bit type to which every reader rounds this float32 value, so that it may be stored so, if any.
  DType narrow = DType::kUndefined;
};

/// A block lowered to steps. The slots start with the block's inputs and then its captures.
struct Plan {
  /// As `LoopCache`, with slots for the start and the end.
  struct Cache {
    int state;
    int axis;
    int64_t added;
    int start;
    int end;
  };

  /// Lowers a block whose types have been inferred. Constants that steps have packed are dropped from it.
  Plan(Block& block, const Placement& placement, const Threads& threads);

  /// The most bytes of carried values that a Loop hands from trip to trip through the host.
  static constexpr int64_t kMostHandedOver = 1 << 15;

  const Backends* backends;
  std::vector<Slot> slots;
  std::vector<Instruction> instructions;
  std::vector<int> outputs;
  /// How many of the first instructions a Loop runs on its first trip only.
  int invariants = 0;
  /// Whether nothing in the plan cuts a Loop's later trips into several segments.
  bool trip_is_one_segment = false;
  size_t carried = 0;
  /// The carried values that are extended in place, the caches among them.
  std::vector<int> extended_states;
  std::vector<Cache> caches;
  /// Where the State of each carried value lies.
  std::vector<const MemorySpace*> state_memories;
  /// For each instruction, the segments that have been bound from there.
  mutable std::vector<RecentlyUsed<Segment, 8>> segments;
};

/// The plan of a graph and of each of its bodies.
using Plans = std::unordered_map<const Block*, Plan>;

/// Binds the longest segment that starts at instruction `first`, for the values that are in `slots`. With
/// `results_stay`, the block's results are left in the memory where they are made.
Segment bind_segment(const Plan& plan, int first, std::span<const SlotValue> slots, const Threads& threads,
                     bool results_stay);

}  // namespace tensorgraft
