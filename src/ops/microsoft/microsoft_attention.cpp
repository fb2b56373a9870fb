// ONNX Runtime's attention operators. Each arranges its heads, cache and masks for FusedAttention.

#include "ops/expansion.h"
#include "ops/fused/attention_parts.h"
#include "ops/fused/quantised_product.h"
#include "ops/input_checks.h"
#include "ops/microsoft/attention_heads.h"
#include "ops/registry.h"

namespace tensorgraft {
namespace {

/// [batch, tokens, heads, size] to [batch, tokens, hidden].
Value* without_head_axis(Expansion& e, Value* x) {
  const Dim hidden = shape_of(x)[2] * shape_of(x)[3];
  return e("Reshape", {x, e.ints({0, 0, hidden.is_constant() ? hidden.value() : -1})});
}

Value* append(Expansion& e, Value* past, Value* x) {
  return past != nullptr ? e("Concat", {past, x}, {{"axis", 2}}) : x;
}

void expand_attention(Expansion& e) {
  enum Input { kInput, kWeights, kBias, kMask, kPast, kAttentionBias, kPastLength };
  refuse(e, e.get_bool("do_rotary"), "do_rotary");
  refuse(e, e.get_bool("past_present_share_buffer") || e.has_input(kPastLength), "past_present_share_buffer");
  const int64_t heads = positive_attribute(e, "num_heads");
  shape_of_rank(e.input(kInput), 3, "the input");
  const int64_t columns = shape_of_rank(e.input(kWeights), 2, "the weights")[1].value();
  const Ints sizes = e.has("qkv_hidden_sizes") ? e.get_ints("qkv_hidden_sizes") : Ints(3, columns / 3);
  Value* projected = e("MatMul", {e.input(kInput), e.input(kWeights)});
  if (e.has_input(kBias)) projected = e("Add", {projected, e.input(kBias)});
  const Qkv flat = split_three(e, projected, sizes);
  Qkv x = {split_heads(e, flat.q, heads), split_heads(e, flat.k, heads), split_heads(e, flat.v, heads)};
  Value* earlier = nullptr;
  if (e.has_input(kPast) || e.has_output(1)) {
    Value* present = e("Concat", {unsqueeze(e, x.k, {0}), unsqueeze(e, x.v, {0})}, {{"axis", 0}});
    if (e.has_input(kPast)) {
      shape_of_rank(e.input(kPast), 5, "past");
      earlier = size_along(e, e.input(kPast), 3);
      present = e("Concat", {e.input(kPast), present}, {{"axis", 3}});
      x = {x.q, e("Gather", {present, e.integer(0)}), e("Gather", {present, e.integer(1)})};
    }
    e.set_output(1, present);
  }
  e.set_output(0, attend_with_masks(e, x, earlier, e.input(kMask), e.input(kAttentionBias)));
}

/// Undoes the packing of [batch, tokens, heads, 3 or 2, size].
Qkv unpacked_inputs(Expansion& e) {
  const auto part = [&](size_t input, int index, int parts) {
    if (differ(shape_of_rank(e.input(input), 5, "a packed input")[3], parts)) {
      fail("the packed input {} must have size {} on axis 3", e.input(input)->type.text(), parts);
    }
    return without_head_axis(e, e("Gather", {e.input(input), e.integer(index)}, {{"axis", 3}}));
  };
  if (!e.has_input(1)) return {part(0, 0, 3), part(0, 1, 3), part(0, 2, 3)};
  if (!e.has_input(2)) return {e.input(0), part(1, 0, 2), part(1, 1, 2)};
  return {e.input(0), e.input(1), e.input(2)};
}

void expand_multi_head_attention(Expansion& e) {
  enum Input { kBias = 3, kMask, kAttentionBias, kPastKey, kPastValue, kPastLength, kIndirection };
  Qkv x = biased_heads(e, unpacked_inputs(e), e.input(kBias));
  Value* earlier = nullptr;
  if (e.has_input(kPastLength) && e.has_input(kPastKey)) {
    earlier = e("Reshape", {e.cast(e.input(kPastLength), DType::kInt64), e.ints({})});
    x = with_fixed_cache(e, x, kPastKey, earlier, e.input(kIndirection));
  } else {
    if (e.has_input(kPastKey)) earlier = size_along(e, e.input(kPastKey), 2);
    x = {x.q, append(e, e.input(kPastKey), x.k), append(e, e.input(kPastValue), x.v)};
    e.set_output(1, x.k);
    e.set_output(2, x.v);
  }
  e.set_output(0, attend_with_masks(e, x, earlier, e.input(kMask), e.input(kAttentionBias)));
}

/// Positions as [batch, tokens]. A single one is that of the first token.
Value* token_positions(Expansion& e, Value* given, Value* x, int token_axis) {
  Value* positions = e.cast(given, DType::kInt64);
  Value* tokens = size_along(e, x, token_axis);
  if (shape_of(given).size() < 2) {
    positions = e("Add", {e("Reshape", {positions, e.ints({1})}), count_to(e, tokens)});
  } else if (differ(shape_of_rank(given, 2, "position_ids")[1], shape_of(x)[token_axis])) {
    fail("position_ids {} must have one position for each of the {} tokens", given->type.text(),
         shape_of(x)[token_axis].text());
  }
  Value* shape = e("Gather", {e("Shape", {x}), e.ints({0, token_axis})});
  return e("Expand", {positions, shape});
}

/// A cache may be as wide as half a head though less is rotated. ONNX Runtime then reads its elements as
/// rows of the narrower width.
Value* rotary_cache(Expansion& e, size_t input) {
  const int64_t pairs = e.get_int("rotary_embedding_dim") / 2;
  const Dims& shape = shape_of_rank(e.input(input), 2, "a cache");
  if (pairs <= 0 || shape[1].value() <= pairs) return e.input(input);
  Value* rows = e("Shape", {e.input(input)}, {{"end", 1}});
  Value* flat = e("Reshape", {e.input(input), e.ints({-1})});
  return e("Reshape",
           {e("Slice", {flat, e.ints({0}), e("Mul", {rows, e.integer(pairs)})}), e.ints({-1, pairs})});
}

void expand_rotary_embedding(Expansion& e) {
  refuse(e, e.get_bool("is_packed_batching"), "is_packed_batching");
  refuse(e, e.get_float("scale") != 1, "a scale other than 1");
  if (e.rank(0) != 3 && e.rank(0) != 4)
    fail("the input must have rank 3 or 4 but is {}", e.input()->type.text());
  Attributes attributes = {{"interleaved", e.get_int("interleaved")},
                           {"rotary_embedding_dim", e.get_int("rotary_embedding_dim")}};
  if (e.rank(0) == 3) {
    int64_t heads = e.get_int("num_heads");
    if (heads == 0) {
      if (e.get_int("rotary_embedding_dim") != 0) fail("rotary_embedding_dim needs num_heads");
      heads = floor_div(e.shape(0)[2], shape_of_rank(e.input(2), 2, "cos_cache")[1] * 2).value();
    }
    attributes.emplace_back("num_heads", heads);
  }
  Value* positions = token_positions(e, e.input(1), e.input(), e.rank(0) - 2);
  e.set_output(0, e("RotaryEmbedding", {e.input(), rotary_cache(e, 2), rotary_cache(e, 3), positions},
                    std::move(attributes)));
}

/// Each sequence of the batch has its own length, and its new keys go after its own past, in a cache that
/// may have room to spare.
class GroupQueryAttention {
 public:
  explicit GroupQueryAttention(Expansion& expansion) : e_(expansion) {
    refuse(e_, e_.get_bool("sliding_window_cache"), "sliding_window_cache");
    refuse(e_,
           e_.get_string("k_quant_type") != "NONE" || e_.get_string("v_quant_type") != "NONE" ||
               e_.has_input(kKeyScale) || e_.has_input(kValueScale),
           "a quantised cache");
    refuse(e_, e_.has_input(kQueryLengths), "query_seqlens");
    refuse(e_, e_.has_output(3), "output_qk");
    for (const Input required : {kLastKeys, kTotal}) e_.dtype(required);
    for (const Input first : {kKey, kPastKey, kCos}) {
      if (e_.has_input(first) == e_.has_input(first + 1)) continue;
      fail(ErrorKind::kInvalidModel, "inputs {} and {} must be given together", first + 0, first + 1);
    }
    shape_of_rank(e_.input(kQuery), 3, "the query");
  }

  void expand() {
    Qkv x = heads();
    Value* tokens = size_along(e_, x.q, 2);
    Value* total = e_("Reshape", {e_.cast(e_.input(kTotal), DType::kInt64), e_.ints({1})});
    Value* last = last_keys(tokens, total);
    // A first prompt may be padded on the right, and then has more tokens than keys that count.
    Value* starts = e_("Max", {e_("Sub", {e_("Add", {last, e_.integer(1)}), tokens}), e_.integer(0)});
    Value* positions = e_("Add", {unsqueeze(e_, starts, {1}), count_to(e_, tokens)});
    // A layer that reads another layer's cache brings no keys, which may show only when it runs.
    const bool may_lack_keys = shape_of(x.k)[2] != shape_of(x.q)[2];
    Value* keys = may_lack_keys ? size_along(e_, x.k, 2) : tokens;
    if (e_.get_bool("do_rotary")) {
      Value* angles = e_.has_input(kPositions) ? given_positions(x.q, tokens, total) : positions;
      x.q = rotated_heads(e_, x.q, kCos, angles);
      if (may_lack_keys) angles = e_("Slice", {angles, e_.ints({0}), unsqueeze(e_, keys, {0}), e_.ints({1})});
      x.k = rotated_heads(e_, x.k, kCos, angles);
    }
    if (may_lack_keys) starts = e_("Add", {starts, e_("Sub", {tokens, keys})});
    x = {x.q, cached(1, e_.input(kPastKey), x.k, starts, total),
         cached(2, e_.input(kPastValue), x.v, starts, total)};

    AttentionInputs in = {.softcap = std::max(e_.get_float("softcap"), 0.0F)};
    if (e_.has_input(kAttentionBias)) in.mask = bias_for(x.k, total);
    if (e_.get_int("smooth_softmax") == 1) in.sink = e_.scalar(0, x.q);
    if (e_.has_input(kSink)) in.sink = e_("Reshape", {e_.input(kSink), e_.ints({-1, 1, 1})});
    limit_keys(in, positions, last);
    e_.set_output(0, attend(e_, x, in));
  }

 private:
  enum Input {
    kQuery,
    kKey,
    kValue,
    kPastKey,
    kPastValue,
    kLastKeys,
    kTotal,
    kCos,
    kSin,
    kPositions,
    kAttentionBias,
    kSink,
    kKeyScale,
    kValueScale,
    kQueryNorm,
    kKeyNorm,
    kQueryLengths
  };

  Qkv heads() {
    const int64_t query_heads = positive_attribute(e_, "num_heads");
    const int64_t key_heads = positive_attribute(e_, "kv_num_heads");
    const Qkv x = first_three_inputs(e_, query_heads, key_heads);
    const Dim& keys = shape_of_rank(x.k, 3, "the key")[1];
    refuse(e_, differ(keys, shape_of(x.q)[1]) && (differ(keys, 0) || !e_.has_input(kPastKey)),
           "different numbers of new keys and queries");
    return {normalised_heads(x.q, query_heads, kQueryNorm, "q_norm_epsilon"),
            normalised_heads(x.k, key_heads, kKeyNorm, "k_norm_epsilon"), split_heads(e_, x.v, key_heads)};
  }

  Value* normalised_heads(Value* x, int64_t heads, Input weight, std::string_view own_epsilon) {
    x = split_heads(e_, x, heads);
    if (!e_.has_input(weight)) return x;
    const float epsilon = e_.get_float(e_.has(own_epsilon) ? own_epsilon : "qk_norm_epsilon");
    return e_("RMSNormalization", {x, e_.input(weight)}, {{"epsilon", epsilon}});
  }

  /// The position of each sequence's last key.
  Value* last_keys(Value* tokens, Value* total) {
    Value* known =
        e_.has_input(kPastKey) ? e_("Add", {size_along(e_, e_.input(kPastKey), 2), tokens}) : tokens;
    Value* most = e_("Sub", {e_("Min", {known, total}), e_.integer(1)});
    return e_("Reshape",
              {checked_lengths(e_, e_.input(kLastKeys), e_.integer(-1), most, "seqlens_k"), e_.ints({-1})});
  }

  /// A first prompt counts on from the first of `position_ids`, and ignores the others.
  Value* given_positions(Value* q, Value* tokens, Value* total) {
    Value* given = token_positions(e_, e_.input(kPositions), q, 2);
    Value* first = e_("Gather", {e_("Reshape", {given, e_.ints({-1})}), e_.integer(0)});
    return e_("Where", {e_("Equal", {tokens, total}), e_("Add", {first, count_to(e_, tokens)}), given});
  }

  /// Sets an output to the cache with `x` written into it, and returns what attention takes. That
  /// may include room to spare, as each query has an end.
  Value* cached(size_t output, Value* past, Value* x, Value* starts, Value* total) {
    Value* axis = e_.ints({2});
    if (past == nullptr) past = e_("Slice", {x, e_.ints({0}), e_.ints({0}), axis});
    shape_of_rank(past, 4, "the cache");
    Value* present =
        e_.add({std::string(kEngineDomain), "AppendToCache", 1}, {past, x, starts, total})->output();
    e_.set_output(output, present);
    return shape_of(x)[2] == 0 ? past : present;
  }

  /// The bias is fitted to the keys, and not the other way round, so that attention reads the cache itself.
  Value* bias_for(Value* keys, Value* total) {
    Value* axis = e_.ints({3});
    Value* bias = e_("Slice", {e_.input(kAttentionBias), e_.ints({0}), total, axis});
    Value* spare = e_("Sub", {unsqueeze(e_, size_along(e_, keys, 2), {0}), total});
    return e_("Pad", {bias, e_("Concat", {e_.ints({0}), spare}, {{"axis", 0}}), nullptr, axis});
  }

  void limit_keys(AttentionInputs& in, Value* positions, Value* last) {
    const int64_t window = e_.get_int("local_window_size");
    const bool is_causal = e_.get_bool("causal");
    if (!is_causal && window != -1) fail("local_window_size must be -1 when causal is 0, but is {}", window);
    last = unsqueeze(e_, last, {1, 2, 3});
    Value* own = unsqueeze(e_, positions, {1, 3});
    if (is_causal) last = e_("Min", {own, last});
    in.ends = e_("Add", {last, e_.integer(1)});
    if (window < 0) return;
    // Only ONNX Runtime defines the rows of a prompt's padding. In plain float32 attention it slides their
    // window on past the last key, and otherwise it stops the window there.
    const bool slides_on = e_.dtype(kQuery) == DType::kFloat32 && in.softcap == 0 && in.sink == nullptr;
    in.starts = e_("Sub", {slides_on ? own : last, e_.integer(window - 1)});
  }

  Expansion& e_;
};

Op masked_attention_op(const char* type) {
  return attention_op(type).attribute("unidirectional", 0).attribute("mask_filter_value", -10000.0);
}

}  // namespace

void add_microsoft_attention(Registry& registry) {
  registry.add(masked_attention_op("Attention")
                   .inputs("input weights bias? mask_index? past? attention_bias?", 7)
                   .outputs("output", 2)
                   .optional("qkv_hidden_sizes", Op::kInts)
                   .attribute("do_rotary", 0)
                   .attribute("past_present_share_buffer", 0)
                   .traits(kWidens)
                   .expand(expand_attention));
  registry.add(
      masked_attention_op("MultiHeadAttention")
          .inputs("query key? value? bias? key_padding_mask? attention_bias? past_key? past_value?", 10)
          .outputs("output", 4)
          .expand(expand_multi_head_attention));
  registry.add(attention_op("GroupQueryAttention")
                   .inputs("query key? value? past_key? past_value? seqlens_k total_sequence_length "
                           "cos_cache? sin_cache? position_ids? attention_bias? head_sink?",
                           17)
                   .outputs("output present_key? present_value?", 4)
                   .required("kv_num_heads", Op::kInt)
                   .attribute("causal", 1)
                   .attribute("local_window_size", -1)
                   .attribute("softcap", 0.0)
                   .attribute("smooth_softmax", -1)
                   .attribute("do_rotary", 0)
                   .attribute("rotary_interleaved", 0)
                   .attribute("qk_norm_epsilon", 1e-6)
                   .optional("q_norm_epsilon", Op::kFloat)
                   .optional("k_norm_epsilon", Op::kFloat)
                   .attribute("sliding_window_cache", 0)
                   .attribute("k_quant_type", "NONE")
                   .attribute("v_quant_type", "NONE")
                   .expand([](Expansion& e) { GroupQueryAttention(e).expand(); }));
  registry.add(Op("RotaryEmbedding", kMicrosoftDomain)
                   .inputs("input position_ids cos_cache sin_cache")
                   .outputs("output")
                   .attribute("interleaved", 0)
                   .attribute("num_heads", 0)
                   .attribute("rotary_embedding_dim", 0)
                   .attribute("is_packed_batching", 0)
                   .attribute("scale", 1.0)
                   .expand(expand_rotary_embedding));
}

}  // namespace tensorgraft
