#include "ops/microsoft/attention_heads.h"

#include <cmath>

#include "ops/fused/group.h"
#include "ops/input_checks.h"

namespace tensorgraft {
namespace {

int64_t head_size(const Value* x, int64_t heads) {
  const int64_t hidden = shape_of_rank(x, 3, "a query, key or value")[2].value();
  if (hidden == 0 || hidden % heads != 0) fail("cannot split {} into {} heads", x->type.text(), heads);
  return hidden / heads;
}

/// A mask of one column would broadcast, which would hide a mistake here.
void check_covers_keys(const Value* mask, const Value* keys, std::string_view name) {
  if (shape_of(mask).empty() || differ(shape_of(mask).back(), shape_of(keys)[2])) {
    fail("{} {} must end in the number of keys, {}", name, mask->type.text(), shape_of(keys)[2].text());
  }
}

/// Which keys a padding mask keeps, as bools that broadcast to [batch, heads, queries, keys].
Value* kept_keys(Expansion& e, Value* mask, const Qkv& x) {
  const size_t rank = shape_of(mask).size();
  refuse(e, rank < 1 || rank > 3, fmt::format("a mask of rank {}", rank));
  if (rank > 1) {
    if (rank == 3 || shape_of(mask)[1] != 1) check_covers_keys(mask, x.k, "the mask");
    Value* kept = unsqueeze(e, e("Greater", {mask, e.scalar(0, mask)}), rank == 2 ? Ints{1, 2} : Ints{1});
    return shape_of(mask).back() != 1 ? kept : e("Expand", {kept, unsqueeze(e, size_along(e, x.k, 2), {0})});
  }
  Value* keys = count_to(e, size_along(e, x.k, 2));
  Value* limits = unsqueeze(e, e.cast(mask, DType::kInt64), {1, 2, 3});
  const Dim& count = shape_of(mask)[0];
  const Dim& batch = shape_of(x.q)[0];
  if (count == batch) return e("Less", {keys, limits});
  if (count != batch * 2) {
    refuse(e, true,
           fmt::format("a list of {} mask positions for a batch of {}", count.value(), batch.value()));
  }
  const Values ends_and_starts = e.multiple("Split", {limits}, 2, {{"num_outputs", 2}});
  return e("And", {e("Less", {keys, ends_and_starts[0]}), e("GreaterOrEqual", {keys, ends_and_starts[1]})});
}

/// Each row's entries, of which the first `earlier` are taken from the rows that `beams` names.
Value* follow_beams(Expansion& e, Value* entries, Value* earlier, Value* beams) {
  shape_of_rank(beams, 3, "cache_indirection");
  Value* width = size_along(e, beams, 1);
  Value* rows = unsqueeze(e, count_to(e, size_along(e, entries, 0)), {1});
  Value* positions = count_to(e, size_along(e, entries, 2));
  Value* named = e("Gather", {e("Flatten", {beams}, {{"axis", 2}}), positions}, {{"axis", 1}});
  Value* own = e("Mod", {rows, width});
  Value* sources = e("Where", {e("Less", {positions, earlier}), e.cast(named, DType::kInt64), own});
  sources = checked_lengths(e, sources, e.integer(0), e("Sub", {width, e.integer(1)}), "cache_indirection");
  sources = unsqueeze(e, e("Add", {sources, e("Sub", {rows, own})}), {1, 3});
  return e("GatherElements", {entries, e("Expand", {sources, e("Shape", {entries})})});
}

}  // namespace

Op attention_op(const char* type) {
  return Op(type, kMicrosoftDomain).required("num_heads", Op::kInt).attribute("scale", 0.0);
}

Qkv split_three(Expansion& e, Value* x, const Ints& sizes) {
  const Values parts = e.multiple("Split", {x, e.ints(sizes)}, 3, {{"axis", -1}});
  return {parts[0], parts[1], parts[2]};
}

Qkv first_three_inputs(Expansion& e, int64_t query_heads, int64_t key_heads) {
  if (e.has_input(1) != e.has_input(2))
    fail(ErrorKind::kInvalidModel, "inputs 1 and 2 must be given together");
  if (e.has_input(1)) return {e.input(0), e.input(1), e.input(2)};
  const int64_t size = head_size(e.input(), query_heads + 2 * key_heads);
  return split_three(e, e.input(), {query_heads * size, key_heads * size, key_heads * size});
}

Qkv biased_heads(Expansion& e, Qkv x, Value* bias) {
  const int64_t heads = positive_attribute(e, "num_heads");
  const bool is_cached = shape_of(x.k).size() == 4;
  if (bias != nullptr) {
    const int64_t hidden = head_size(x.q, heads) * heads;
    const int64_t length = shape_of_rank(bias, 1, "the bias")[0].value();
    const Qkv parts = split_three(e, bias, {hidden, hidden, length - 2 * hidden});
    x.q = e("Add", {x.q, parts.q});
    if (!is_cached) x = {x.q, e("Add", {x.k, parts.k}), e("Add", {x.v, parts.v})};
  }
  if (!is_cached) x = {x.q, split_heads(e, x.k, heads), split_heads(e, x.v, heads)};
  return {split_heads(e, x.q, heads), x.k, x.v};
}

Value* rotated_heads(Expansion& e, Value* x, size_t cosines, Value* positions) {
  if (!e.has_input(cosines) || !e.has_input(cosines + 1))
    fail(ErrorKind::kInvalidModel, "do_rotary needs cos_cache and sin_cache");
  const int64_t width = 2 * shape_of_rank(e.input(cosines), 2, "cos_cache")[1].value();
  return e("RotaryEmbedding", {x, e.input(cosines), e.input(cosines + 1), positions},
           {{"interleaved", e.get_int("rotary_interleaved")}, {"rotary_embedding_dim", width}});
}

Qkv with_fixed_cache(Expansion& e, const Qkv& x, size_t past_key, Value* earlier, Value* beams) {
  Value* total = unsqueeze(e, e("Add", {earlier, size_along(e, x.k, 2)}), {0});
  const auto written = [&](size_t which, Value* added) {
    if (e.rank(past_key + which) != 4)
      fail("the cache must have rank 4 but is {}", e.input(past_key + which)->type.text());
    Value* present =
        e.add({std::string(kEngineDomain), "AppendToCache", 1}, {e.input(past_key + which), added, earlier})
            ->output();
    e.set_output(1 + which, present);
    Value* used = e("Slice", {present, e.ints({0}), total, e.ints({2})});
    return beams != nullptr ? follow_beams(e, used, earlier, beams) : used;
  };
  return {x.q, written(0, x.k), written(1, x.v)};
}

Value* attend(Expansion& e, const Qkv& x, AttentionInputs in) {
  const Dims& q = shape_of_rank(x.q, 4, "the query");
  const Dims& k = shape_of_rank(x.k, 4, "the key");
  const Dims& v = shape_of_rank(x.v, 4, "the value");
  if (differ(q[0], k[0]) || differ(q[0], v[0]) || differ(k[1], v[1])) {
    fail("queries {}, keys {} and values {} differ in batch or heads", to_string(q), to_string(k),
         to_string(v));
  }
  in.queries = x.q;
  in.transposed_keys = transposed(e, x.k);
  in.values = x.v;
  in.scale = e.get_float("scale") != 0 ? e.get_float("scale") : 1 / std::sqrt(q[3].value());
  in.group = divide_evenly(q[1], k[1], "the number of query heads").value();
  in.zeroed = AttentionInputs::Zeroed::kWhollyMasked;
  if (e.has_output(3)) e.set_output(3, e.cast(emit_plain_attention(e, in).masked, e.dtype(0)));
  return merge_heads(e, emit_fused_attention(e, in));
}

Value* attend_with_masks(Expansion& e, const Qkv& x, Value* earlier, Value* mask, Value* bias) {
  if (bias != nullptr) check_covers_keys(bias, x.k, "attention_bias");
  if (mask != nullptr) {
    // In a narrow type the filter could overflow, or swallow the bias.
    const DType wide = x.q->type.dtype == DType::kFloat64 ? DType::kFloat64 : DType::kFloat32;
    Value* padding = e("Where", {kept_keys(e, mask, x), e.scalar(0, wide),
                                 e.scalar(e.get_float("mask_filter_value"), wide)});
    bias = bias != nullptr ? e("Add", {e.cast(bias, wide), padding}) : padding;
  }
  if (!e.has("unidirectional") || !e.get_bool("unidirectional")) return attend(e, x, {.mask = bias});
  Value* tokens = size_along(e, x.q, 2);
  // A lone query sees every key, even if they did not come as a past.
  if (earlier == nullptr)
    earlier = e("Where", {e("Equal", {tokens, e.integer(1)}), size_along(e, x.k, 2), e.integer(0)});
  Value* ends = e("Add", {count_to(e, tokens), e("Add", {earlier, e.integer(1)})});
  return attend(e, x, {.mask = bias, .ends = unsqueeze(e, ends, {1})});
}

}  // namespace tensorgraft
