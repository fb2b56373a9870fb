#include "runtime/state/append.h"

#include <algorithm>
#include <utility>

#include "core/arrays/convert.h"
#include "core/fail.h"
#include "ops/fused/quantised_product.h"
#include "ops/inference.h"
#include "ops/registry.h"

namespace tensorgraft {
namespace {

using In = AppendInputs;

/// Whether no reader keeps the value's memory, or a view of it, but as the block's output `kept`.
bool is_read_at_once(const Value& value, int kept = 0) {
  const std::vector<Use> uses = element_uses(value);
  return std::all_of(uses.begin(), uses.end(), [&](const Use& use) {
    const Node& node = *use.node;
    if (node.is_return()) return kept-- > 0;
    if (node.is("Transpose") || node.is("Slice") ||
        (node.is("Cast") && node.output() != nullptr && node.output()->type.dtype == value.type.dtype))
      return node.output() == nullptr || is_read_at_once(*node.output());
    return node.is("FusedAttention", kOwnDomain) || node.is("Cast");
  });
}

class AppendStep final : public Step {
 public:
  bool bind(Binder& b) const override {
    const Array& past = b.input(In::kPast);
    const Array& pool = b.input(In::kPool);
    const Array& table = b.input(In::kTable);
    const Array added = b.dense_input(In::kAdded);
    const Array starts = b.dense_input(In::kStarts);
    const int axis = normalize_axis(b.call().get_int("axis"), past.rank());
    const bool has_rows = b.call().has_input(In::kTable);
    const int64_t width = has_rows ? table.shape.back() - 1 : 1;
    const int64_t length = b.output_shape()[axis];
    check_append_room(width * pool.shape[axis], length);
    b.emit([to = Row(pool.dtype, pool.shape, axis, has_rows),
            from = Row(added.dtype, added.shape, axis, has_rows), rows = has_rows ? added.shape[0] : 1,
            count = added.shape[axis], end = past.shape[axis], width, length, pool = pool.place,
            table = table.place, added = added.place, starts = starts.place,
            step = starts.rank()](const Frame& f) {
      for (int64_t row = 0; row < rows; ++row) {
        const int64_t start = starts.buffer < 0 ? end : f.at<int64_t>(starts)[row * step];
        check_append_start(start, count, length);
        const int64_t* pieces = table.buffer < 0 ? nullptr : f.at<int64_t>(table) + row * (width + 1);
        // What a row already holds may be another's too, so a model that goes back over it is not obeyed.
        const int64_t kept = pieces != nullptr ? std::max<int64_t>(0, pieces[width] - start) : 0;
        to.listed(f.at<std::byte>(pool), pieces)
            .write(start + kept, from.whole(f.at<std::byte>(added), row), kept, count - kept, f.threads());
      }
    });
    b.set_view(0, past.place, past.strides);
    return true;
  }
};

}  // namespace

void check_append_start(int64_t start, int64_t count, int64_t length) {
  if (start < 0 || start > length - count)
    fail("cannot write {} entries from position {} into a cache of {}", count, start, length);
}

void check_append_room(int64_t room, int64_t length) {
  if (length > room) fail("the cache has room for {} entries but needs {}", room, length);
}

std::vector<Use> element_uses(const Value& value) {
  std::vector<Use> uses = value.uses();
  std::erase_if(uses,
                [](const Use& use) { return !use.node->is_return() && has_trait(*use.node, kShapeOnly); });
  return uses;
}

bool may_append_in_place(const Node& node) {
  if (node.input(In::kPast) == nullptr || node.input(In::kAdded) == nullptr || node.output() == nullptr)
    return false;
  if (node.is("Concat")) return node.inputs().size() == 2;
  return node.is("AppendToCache", kEngineDomain) && element_uses(*node.input(In::kPast)).size() == 1 &&
         is_read_at_once(*node.output(), 1);
}

void append_in_place(Node& node, Value* pool, Value* table) {
  node.set_attribute({"axis", Call(node).get_int("axis")});
  node.op = {std::string(kEngineDomain), "AppendToCache", 1};
  node.set_inputs({node.input(In::kPast), node.input(In::kAdded), node.input(In::kStarts),
                   node.input(In::kLength), pool, table});
}

bool appends_in_place(const Node& node) {
  return node.is("AppendToCache", kEngineDomain) && node.input(In::kPool) != nullptr;
}

bool reads_state(const Node& node) { return std::ssize(node.inputs()) > Call(node).op().most_inputs; }

std::unique_ptr<Step> append_step() { return std::make_unique<AppendStep>(); }

int64_t slack_for(const SlotValue& value, int axis) {
  constexpr int64_t kMostSlack = 64;
  constexpr int64_t kMostElements = 1 << 20;
  Shape shape = value.datum.tensor().shape();
  shape.at(axis) = 1;
  return std::min(kMostSlack, kMostElements / std::max<int64_t>(1, element_count(shape)));
}

std::optional<SlotValue> append_now(State& state, std::span<const SlotValue> operands, int64_t given_axis,
                                    const MemorySpace& memory, const Threads& threads) {
  const SlotValue& head = operands[In::kPast];
  if (!head.datum.is_tensor() || !operands[In::kAdded].datum.is_tensor()) return std::nullopt;
  const Tensor& past = head.datum.tensor();
  const SlotValue& tail = operands[In::kAdded];
  const Tensor added = (tail.strides.empty() ? tail : tail.copied_to(tail.memory(), threads)).datum.tensor();
  if (given_axis < -past.rank() || given_axis >= past.rank() || past.rank() != added.rank())
    return std::nullopt;
  const int axis = normalize_axis(given_axis, past.rank());
  const int64_t count = added.shape()[axis];
  Shape shape = past.shape();
  const int64_t before = std::exchange(shape[axis], count);
  if (shape != added.shape() || past.dtype() != added.dtype() || past.dtype() == DType::kString ||
      added.size() == 0)
    return std::nullopt;

  const bool has_rows = operands.size() > In::kStarts && axis > 0;
  const int64_t rows = has_rows ? shape[0] : 1;
  Ints starts(rows, before);
  int64_t length = before + count;
  if (operands.size() > In::kStarts) {
    const auto is_given = [&](size_t input, int64_t size) {
      return input < operands.size() && operands[input].datum.dtype() == DType::kInt64 &&
             operands[input].datum.is_tensor() && operands[input].datum.tensor().shape() == Shape{size};
    };
    if (!is_given(In::kStarts, rows) || !is_given(In::kLength, 1)) return std::nullopt;
    starts = to_vector<int64_t>(operands[In::kStarts].dense().tensor());
    length = std::max(before, to_vector<int64_t>(operands[In::kLength].dense().tensor())[0]);
  }
  const auto is_outside = [&](int64_t start) { return start < 0 || start > length - count; };
  constexpr int64_t kLongest = int64_t{1} << 60;
  if (length > kLongest || std::any_of(starts.begin(), starts.end(), is_outside)) return std::nullopt;

  const bool is_ours = state.pool().defined() && &head.memory() == &memory &&
                       past.bytes() == state.pool().bytes() &&
                       head.strides == dense_strides(state.pool().shape());
  if (!is_ours || length > state.capacity()) {
    const int64_t spare = length > before ? length / 2 + slack_for(head, axis) : 0;
    state = State(head, axis, has_rows, length + spare, memory, threads);
  }
  const Row from(added.dtype(), shape, axis, has_rows, tail.memory());
  for (int64_t i = 0; i < rows; ++i) {
    const Row row = state.row(i);
    row.write(starts[i], from.whole(added.bytes(), i), 0, count, threads);
    row.zero(starts[i] + count, state.length(i) - starts[i] - count);
    state.set_length(i, starts[i] + count);
  }
  return state.view(length);
}

}  // namespace tensorgraft
