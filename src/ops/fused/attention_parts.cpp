#include "ops/fused/attention_parts.h"

#include <cmath>
#include <numeric>

#include "core/arrays/dtypes.h"

namespace tensorgraft {
namespace {

using Dropping = AttentionInputs::Dropping;

/// Casts the floats to the type of the arithmetic, and returns the type that the queries had.
DType widen(Emitter& e, AttentionInputs& in) {
  const DType given = in.queries->type.dtype;
  if (given == DType::kUndefined) throw Undetermined();
  if (!is_float(given)) fail("the queries must hold floats but are {}", in.queries->type.text());
  const DType wide = given == DType::kFloat64 ? given : DType::kFloat32;
  for (Value** value :
       {&in.queries, &in.transposed_keys, &in.values, &in.mask, &in.row_bias, &in.column_bias, &in.sink}) {
    if (*value != nullptr) *value = e.cast(*value, wide);
  }
  return given;
}

Value* with_last_size(Emitter& e, Value* x, int replaced_axes, Value* size) {
  return e("Concat", {e("Shape", {x}, {{"end", -replaced_axes}}), size}, {{"axis", 0}});
}

Value* key_count(Emitter& e, const AttentionInputs& in) {
  return e("Shape", {in.transposed_keys}, {{"start", -1}});
}

/// The sum of the mask and the factored bias, or null.
Value* addend_of(Emitter& e, const AttentionInputs& in) {
  if (in.row_bias == nullptr) return in.mask;
  Value* grid = e("Add", {unsqueeze(e, in.row_bias, {-1}), unsqueeze(e, in.column_bias, {-2})});
  Value* bias = e("Reshape", {grid, with_last_size(e, grid, 2, key_count(e, in))}, {{"allowzero", 1}});
  return in.mask != nullptr ? e("Add", {in.mask, bias}) : bias;
}

Value* keep_if(const AttentionInputs& in, Dropping mode) { return in.keep_mode == mode ? in.keep : nullptr; }

/// Which keys are within their query's range and `visible`, which may be null; null for all of them.
Value* visible_keys(Emitter& e, const AttentionInputs& in, Value* visible) {
  for (const auto& [comparison, limit] : {std::pair("GreaterOrEqual", in.starts), {"Less", in.ends}}) {
    if (limit == nullptr) continue;
    Value* within = e(comparison, {count_to(e, size_along(e, in.transposed_keys, -1)), limit});
    visible = visible != nullptr ? e("And", {visible, within}) : within;
  }
  return visible;
}

/// The values for each head of the queries. Those before every start or from every end on may be the spare
/// part of a cache, and count as zeros whatever they hold.
Value* readable_values(Emitter& e, const AttentionInputs& in) {
  Value* values = repeat_heads(e, in.values, in.group);
  for (const bool is_start : {true, false}) {
    Value* limit = is_start ? in.starts : in.ends;
    if (limit == nullptr) continue;
    if (limit->type.rank() < 2) limit = e("Expand", {limit, e.ints({1, 1})});
    Value* furthest = e(is_start ? "ReduceMin" : "ReduceMax", {limit, e.ints({-2})});
    Value* positions = unsqueeze(e, count_to(e, size_along(e, in.transposed_keys, -1)), {1});
    Value* is_read = e(is_start ? "GreaterOrEqual" : "Less", {positions, furthest});
    values = e("Where", {is_read, values, e.scalar(0, in.queries)});
  }
  return values;
}

Value* weights_of(Emitter& e, const AttentionInputs& in, Value* scores, DType precision) {
  const DType dtype = scores->type.dtype;
  if (in.sink != nullptr) {
    Value* sinks = e("Expand", {in.sink, with_last_size(e, scores, 1, e.ints({1}))});
    scores = e("Concat", {scores, sinks}, {{"axis", -1}});
  }
  Value* weights = precision == DType::kUndefined ? e("Softmax", {scores})
                                                  : e.cast(e("Softmax", {e.cast(scores, precision)}), dtype);
  if (in.zeroed != AttentionInputs::Zeroed::kNone) {
    Value* is_zeroed = in.zeroed == AttentionInputs::Zeroed::kAnyNaN
                           ? e("IsNaN", {weights})
                           : e("Equal", {e("ReduceMax", {scores, e.ints({-1})}), e.scalar(-HUGE_VAL, dtype)});
    weights = e("Where", {is_zeroed, e.scalar(0, dtype), weights});
  }
  return in.sink != nullptr ? e("Slice", {weights, e.ints({0}), e.ints({-1}), e.ints({-1})}) : weights;
}

}  // namespace

AttentionInputs AttentionInputs::of(const Call& call, const Values& inputs) {
  const auto input = [&](Input index) { return index < inputs.size() ? inputs[index] : nullptr; };
  return {.queries = input(kQueries),
          .transposed_keys = input(kKeys),
          .values = input(kValues),
          .mask = input(kMask),
          .row_bias = input(kRowBias),
          .column_bias = input(kColumnBias),
          .keep = input(kKeep),
          .starts = input(kStarts),
          .ends = input(kEnds),
          .sink = input(kSink),
          .scale = call.get_float("scale"),
          .softcap = call.get_float("softcap"),
          .group = call.get_int("group"),
          .zeroed = static_cast<Zeroed>(call.get_int("zero_masked_rows")),
          .keep_mode = static_cast<Dropping>(call.get_int("keep_mode"))};
}

Values AttentionInputs::list() const {
  return {queries, transposed_keys, values, mask, row_bias, column_bias, keep, starts, ends, sink};
}

Value* emit_fused_attention(Emitter& e, AttentionInputs inputs) {
  const DType dtype = widen(e, inputs);
  Attributes attributes = {{"scale", inputs.scale}, {"zero_masked_rows", static_cast<int>(inputs.zeroed)}};
  if (inputs.softcap != 0) attributes.emplace_back("softcap", inputs.softcap);
  if (inputs.group != 1) attributes.emplace_back("group", inputs.group);
  if (inputs.keep != nullptr && inputs.keep_mode != Dropping::kHides)
    attributes.emplace_back("keep_mode", static_cast<int>(inputs.keep_mode));
  const Node* node =
      e.add({std::string(kOwnDomain), "FusedAttention", 1}, inputs.list(), 1, std::move(attributes));
  return e.cast(node->output(), dtype);
}

AttentionStages emit_plain_attention(Emitter& e, AttentionInputs inputs, DType precision) {
  const DType dtype = widen(e, inputs);
  AttentionStages stages{};
  Value* scores = e("MatMul", {inputs.queries, repeat_heads(e, inputs.transposed_keys, inputs.group)});
  if (inputs.scale != 1) scores = e("Mul", {scores, e.scalar(inputs.scale, inputs.queries)});
  stages.scaled = scores;
  if (inputs.softcap != 0) {
    Value* cap = e.scalar(inputs.softcap, inputs.queries);
    scores = e("Mul", {e("Tanh", {e("Div", {scores, cap})}), cap});
  }
  stages.capped = scores;
  const auto kept_or = [&](Value* keep, Value* x, double fill) {
    return e("Where", {keep, x, e.scalar(fill, inputs.queries)});
  };
  if (Value* keep = keep_if(inputs, Dropping::kZeroesProduct)) scores = kept_or(keep, scores, 0);
  if (Value* addend = addend_of(e, inputs)) scores = e("Add", {scores, addend});
  if (Value* keep = keep_if(inputs, Dropping::kAddsMinusInfinity))
    scores = e("Add", {scores, kept_or(keep, e.scalar(0, inputs.queries), -HUGE_VAL)});
  if (Value* visible = visible_keys(e, inputs, keep_if(inputs, Dropping::kHides)))
    scores = kept_or(visible, scores, -HUGE_VAL);
  stages.masked = scores;
  stages.weights = weights_of(e, inputs, scores, precision);
  stages.result = e.cast(e("MatMul", {stages.weights, readable_values(e, inputs)}), dtype);
  return stages;
}

Value* emit_whole_mask(Emitter& e, const AttentionInputs& inputs) {
  Value* addend = addend_of(e, inputs);
  Value* visible =
      visible_keys(e, inputs, inputs.keep_mode != Dropping::kZeroesProduct ? inputs.keep : nullptr);
  if (visible == nullptr) return addend;
  return e("Where", {visible, addend != nullptr ? addend : e.scalar(0, inputs.queries),
                     e.scalar(-HUGE_VAL, inputs.queries)});
}

Value* repeat_heads(Emitter& e, Value* x, int64_t group) {
  if (group == 1) return x;
  Value* heads = count_to(e, e("Mul", {size_along(e, x, -3), e.integer(group)}));
  return e("Gather", {x, e("Div", {heads, e.integer(group)})}, {{"axis", -3}});
}

Value* split_heads(Emitter& e, Value* x, int64_t heads) {
  const int64_t hidden = shape_of_rank(x, 3, "a query, key or value")[2].value();
  if (hidden == 0 || hidden % heads != 0) fail("cannot split {} into {} heads", x->type.text(), heads);
  return swap_tokens_and_heads(e, e("Reshape", {x, e.ints({0, 0, heads, hidden / heads})}));
}

Value* merge_heads(Emitter& e, Value* x) {
  const Dim hidden = shape_of(x)[1] * shape_of(x)[3];
  return e("Reshape",
           {swap_tokens_and_heads(e, x), e.ints({0, 0, hidden.is_constant() ? hidden.value() : -1})});
}

Value* swap_tokens_and_heads(Emitter& e, Value* x) {
  return e("Transpose", {x}, {{"perm", Ints{0, 2, 1, 3}}});
}

Value* transposed(Emitter& e, Value* x) {
  Ints order(shape_of(x).size());
  if (order.size() < 2) fail("the keys must have rank 2 or more but are {}", x->type.text());
  std::iota(order.begin(), order.end(), 0);
  std::swap(order.back(), order.end()[-2]);
  return e("Transpose", {x}, {{"perm", order}});
}

Value* size_along(Emitter& e, Value* x, int axis) { return e("Gather", {e("Shape", {x}), e.integer(axis)}); }
Value* count_to(Emitter& e, Value* size) { return e("Range", {e.integer(0), size, e.integer(1)}); }
Value* unsqueeze(Emitter& e, Value* x, const Ints& axes) { return e("Unsqueeze", {x, e.ints(axes)}); }

Value* checked_lengths(Emitter& e, Value* lengths, Value* least, Value* most, std::string_view name) {
  return e
      .add({std::string(kOwnDomain), "CheckedLengths", 1}, {lengths, least, most}, 1,
           {{"name", std::string(name)}})
      ->output();
}

const Dims& shape_of(const Value* value) {
  if (!value->type.shape) throw Undetermined();
  return *value->type.shape;
}

const Dims& shape_of_rank(const Value* value, size_t rank, std::string_view name) {
  if (shape_of(value).size() != rank) fail("{} must have rank {} but is {}", name, rank, value->type.text());
  return shape_of(value);
}

void refuse(const Call& call, bool is_used, std::string_view feature) {
  if (is_used) fail(ErrorKind::kUnsupported, "{} with {} is not supported", call.op().type, feature);
}

}  // namespace tensorgraft
