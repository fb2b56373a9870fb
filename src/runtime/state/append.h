#pragma once

// AppendToCache in place. The runtime gives such a node a State's pool, and perhaps its table, as more inputs
// than the operator's signature admits. So no file can hold one, and no step writes into a feed.

#include <memory>
#include <optional>

#include "ir/block.h"
#include "ops/fused/attention_parts.h"
#include "runtime/plan/step.h"
#include "runtime/state/state.h"

namespace tensorgraft {

/// The inputs of AppendToCache, and then the runtime's.
struct AppendInputs {
  enum { kPast, kAdded, kStarts, kLength, kPool, kTable };
};

/// The inputs that the runtime adds to FusedAttention if its keys and values are in pieces.
struct PieceInputs {
  enum Input { kKeyPool = AttentionInputs::kCount, kKeyTable, kValuePool, kValueTable };
};

/// Throws unless `count` entries from `start` on lie within a cache of `length`.
void check_append_start(int64_t start, int64_t count, int64_t length);
/// Throws unless a row's pieces, which hold `room` entries, can hold `length`.
void check_append_room(int64_t room, int64_t length);

/// Whether it is a Concat of two, or an AppendToCache, that may as well write into the memory of its first
/// input. The latter may overwrite entries, so nothing else may read those.
bool may_append_in_place(const Node& node);

/// The uses that read more of a value than its shape.
std::vector<Use> element_uses(const Value& value);

/// Makes such a node write into `pool`, of which its first input is a view. Without a table, all of the pool
/// is one row. Types cannot be inferred afterwards.
void append_in_place(Node& node, Value* pool, Value* table);
bool appends_in_place(const Node& node);
/// Whether the runtime has given the node a State's memory: such a node, or attention that reads pieces.
bool reads_state(const Node& node);
/// The step for such a node on the host.
std::unique_ptr<Step> append_step();

/// Runs a node that may append in place, but whose sizes are not known beforehand. Unless the first operand
/// is what the last call returned, the State starts again from a copy of it in `memory`. Gives nothing if the
/// operands do not fit.
std::optional<SlotValue> append_now(State& state, std::span<const SlotValue> operands, int64_t axis,
                                    const MemorySpace& memory, const Threads& threads);

/// How much room to add along `axis` so that a short value seldom moves. It is less if the entries are large.
int64_t slack_for(const SlotValue& value, int axis);

}  // namespace tensorgraft
