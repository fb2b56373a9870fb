// Other ways to cut a tensor into pieces and to join them.

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "core/arrays/convert.h"
#include "ops/call.h"
#include "rewrite/operands.h"
#include "rewrite/precedes.h"
#include "rewrite/requested/requested_rules.h"
#include "rewrite/requested/writing.h"

namespace tensorgraft::requested {
namespace {

using namespace pattern;

/// Counted from the front if the rank is known.
int64_t axis_of(const Node& node) {
  const int64_t axis = Call(node).get_int("axis");
  return axis < 0 && node.input(0)->type.rank() > 0 ? axis + node.input(0)->type.rank() : axis;
}

struct SliceBounds {
  Ints starts, ends, axes, steps;
};

/// Adds the node's bounds to `all`. False if they are not constant, or an axis cannot be told.
bool append_bounds(const Node& slice, SliceBounds& all) {
  const std::optional<Ints> starts = list_of(slice, "starts", 1);
  const std::optional<Ints> ends = list_of(slice, "ends", 2);
  const std::optional<Ints> axes = list_of(slice, "axes", 3);
  const std::optional<Ints> steps = list_of(slice, "steps", 4);
  if (!starts || !ends || !axes || !steps || ends->size() != starts->size()) return false;
  for (const Ints* list : {&*axes, &*steps}) {
    if (!list->empty() && list->size() != starts->size()) return false;
  }
  const int rank = slice.input(0)->type.rank();
  for (size_t i = 0; i < starts->size(); ++i) {
    const int64_t axis = axes->empty() ? static_cast<int64_t>(i) : (*axes)[i];
    if (axis < 0 && rank < 0) return false;
    all.starts.push_back((*starts)[i]);
    all.ends.push_back((*ends)[i]);
    all.axes.push_back(axis < 0 ? axis + rank : axis);
    all.steps.push_back(steps->empty() ? 1 : (*steps)[i]);
  }
  return true;
}

Replacement one_slice(Match& m, Emitter& e) {
  const Node& inner = *m.root().input(0)->producer();
  SliceBounds all;
  if (!append_bounds(inner, all) || !append_bounds(m.root(), all)) return nullptr;
  if (std::set(all.axes.begin(), all.axes.end()).size() < all.axes.size()) {
    return m.refuse("both Slices cut one axis");
  }
  return e("Slice",
           {inner.input(0), e.ints(all.starts), e.ints(all.ends), e.ints(all.axes), e.ints(all.steps)});
}

bool is_part_of_next_concat(const Value* value) {
  const Node* concat = made_by(value, "Concat");
  const Node* next = concat != nullptr ? only_reader(value) : nullptr;
  return next != nullptr && next->is("Concat") && axis_of(*next) == axis_of(*concat);
}

Replacement one_concat(Match& m, Emitter& e) {
  const Values& inputs = m.root().inputs();
  // The last of a chain takes in all of it, where merging link by link would take quadratic time.
  if (is_part_of_next_concat(m.result()) ||
      std::none_of(inputs.begin(), inputs.end(), is_part_of_next_concat))
    return nullptr;
  Values pieces;
  Values pending(inputs.rbegin(), inputs.rend());
  while (!pending.empty()) {
    Value* piece = pending.back();
    pending.pop_back();
    if (is_part_of_next_concat(piece)) {
      const Values& parts = piece->producer()->inputs();
      pending.insert(pending.end(), parts.rbegin(), parts.rend());
    } else {
      pieces.push_back(piece);
    }
  }
  return e.add(m.root().op, pieces, 1, m.root().attributes)->output();
}

Replacement concat_of_filled_pieces(Match& m, Emitter& e) {
  const int64_t axis = Call(m.root()).get_int("axis");
  Values pieces = m.root().inputs();
  const size_t dropped = std::erase_if(pieces, [&](const Value* piece) {
    const Type& type = piece->type;
    return type.shape && (*type.shape)[normalize_axis(axis, type.rank())] == 0;
  });
  if (dropped == 0 || pieces.empty()) return nullptr;
  return pieces.size() == 1 ? pieces[0] : e.add(m.root().op, pieces, 1, m.root().attributes)->output();
}

using IndexRange = std::pair<int64_t, int64_t>;

/// What a Gather takes of an axis of this size, if that is one element or a run of them.
std::optional<IndexRange> gathered_range(const Node& gather, int64_t size) {
  const WeightPtr indices = gather.input(1) != nullptr ? gather.input(1)->constant() : nullptr;
  if (!indices || indices->shape().size() > 1 || indices->size() == 0) return std::nullopt;
  Ints taken = to_vector<int64_t>(indices->tensor());
  for (int64_t& index : taken) index += index < 0 ? size : 0;
  if (taken.front() < 0 || taken.front() >= size || taken.back() >= size) return std::nullopt;
  Ints run(taken.size());
  std::iota(run.begin(), run.end(), taken.front());
  return run == taken ? std::optional(IndexRange(run.front(), run.back() + 1)) : std::nullopt;
}

Values split_by_sizes(Emitter& e, Value* x, int64_t axis, const Ints& sizes, int version) {
  const OpId split = {"", "Split", version};
  constexpr int kOpsetWithSizesAsInput = 13;
  return version >= kOpsetWithSizesAsInput
             ? e.add(split, {x, e.ints(sizes)}, sizes.size(), {{"axis", axis}})->outputs()
             : e.add(split, {x}, sizes.size(), {{"axis", axis}, {"split", sizes}})->outputs();
}

/// The first Gather of a value stands for all of them.
Replacement one_split(Match& m, Emitter& e) {
  const Node& first = m.root();
  Value* x = first.input(0);
  const int64_t axis = axis_of(first);
  if (x->uses().size() < 2 || x->constant() || !x->type.shape || !(*x->type.shape)[axis].is_constant()) {
    return nullptr;
  }
  const int64_t size = (*x->type.shape)[axis].value();
  std::map<IndexRange, std::vector<const Node*>> gathers;
  for (const Use& use : x->uses()) {
    const Node& reader = *use.node;
    if (!reader.is("Gather") || use.index != 0 || reader.output() == nullptr) return nullptr;
    if (axis_of(reader) != axis) return m.refuse("the Gathers have different axes");
    if (reader.output()->is_output()) return m.refuse("a Gather gives an output");
    const std::optional<IndexRange> range = gathered_range(reader, size);
    if (!range) return m.refuse("a Gather's indices are not a constant run");
    gathers[*range].push_back(&reader);
  }
  Ints sizes;
  std::vector<size_t> positions;
  int64_t reached = 0;
  for (const auto& [range, readers] : gathers) {
    if (range.first < reached) return m.refuse("the Gathers overlap");
    if (range.first > reached) sizes.push_back(range.first - reached);
    positions.push_back(sizes.size());
    sizes.push_back(range.second - range.first);
    reached = range.second;
  }
  if (reached < size) sizes.push_back(size - reached);
  const Values parts = split_by_sizes(e, x, axis, sizes, first.op.version);
  Replacement replacement = nullptr;
  auto position = positions.begin();
  for (const auto& [range, readers] : gathers) {
    Value* part = parts[*position++];
    for (const Node* gather : readers) {
      if (precedes(*gather->output(), first)) return nullptr;
      Value* result = gather->input(1)->type.rank() == 0 ? e("Squeeze", {part, e.ints({axis})}) : part;
      result->name = gather->output()->name;
      if (gather == &first) replacement.values = {result};
      if (gather != &first) replacement.others.emplace_back(gather->output(), result);
    }
  }
  return replacement;
}

/// `count` elements along the axis, going back from the one at `start`.
Value* mirrored(Emitter& e, Value* x, int64_t axis, int64_t start, int64_t count) {
  if ((*x->type.shape)[axis].is_constant()) return sliced(e, x, axis, start, start - count, -1);
  // If the axis turns out too short, a Gather says so, where a Slice would give less.
  Ints indices;
  for (int64_t i = 0; i < count; ++i) indices.push_back(start - i);
  return e("Gather", {x, e.ints(indices)}, {{"axis", axis}});
}

Replacement reflection_by_concat(Match& m, Emitter& e) {
  const std::optional<Ints> pads = pads_of(m.root());
  if (Call(m.root()).get_string("mode") != "reflect" || !pads) return nullptr;
  Value* x = m.root().input(0);
  const Dims shape = *x->type.shape;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const int64_t before = (*pads)[axis];
    const int64_t after = (*pads)[shape.size() + axis];
    if (before == 0 && after == 0) continue;
    constexpr int64_t kMostListed = 1 << 16;
    const int64_t size = shape[axis].is_constant() ? shape[axis].value() : kMostListed;
    if (std::min(before, after) < 0) return m.refuse("the Pad crops");
    if (std::max(before, after) >= size) return m.refuse("the padding is longer than one reflection");
    const auto index = static_cast<int64_t>(axis);
    Values pieces = {x};
    if (before > 0) pieces.insert(pieces.begin(), mirrored(e, x, index, before, before));
    if (after > 0) pieces.push_back(mirrored(e, x, index, -2, after));
    x = e("Concat", pieces, {{"axis", index}});
  }
  return x;
}

}  // namespace

Rules merge_slices() { return {{"", op("Slice", {op("Slice")}), one_slice}}; }
Rules merge_concats() { return {{"", op("Concat"), one_concat}}; }
Rules drop_empty_pieces() { return {{"", op("Concat"), concat_of_filled_pieces}}; }
Rules gathers_to_split() { return {{"", op("Gather", {any(), constant()}), one_split}}; }
Rules spell_out_reflection() { return {{"", op("Pad"), reflection_by_concat}}; }

}  // namespace tensorgraft::requested
