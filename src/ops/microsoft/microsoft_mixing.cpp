// ONNX Runtime's layers for recent language models: gates, streams of residuals, and mixing through a state.

#include <algorithm>
#include <cmath>

#include "ops/fused/attention_parts.h"
#include "ops/input_checks.h"
#include "ops/microsoft/microsoft_parts.h"
#include "ops/registry.h"

namespace tensorgraft {
namespace {

/// `x` with its last `count` axes replaced by others.
Value* with_last_axes(Expansion& e, Value* x, size_t count, const Ints& sizes) {
  if (shape_of(x).size() < count) fail("{} must have at least rank {}", x->type.text(), count);
  Ints target(shape_of(x).size() - count, 0);
  target.insert(target.end(), sizes.begin(), sizes.end());
  return e("Reshape", {x, e.ints(target)});
}

Value* shaped_as(Expansion& e, Value* x, Value* like) { return e("Reshape", {x, e("Shape", {like})}); }

/// RMSNormalization of the last axis. The scale may be null, and may cover more axes.
Value* normalised(Expansion& e, Value* x, Value* scale) {
  const Attributes attributes = {{"epsilon", e.get_float("epsilon")}};
  if (scale != nullptr && shape_of(scale).size() == 1) return e("RMSNormalization", {x, scale}, attributes);
  Value* ones = e("Expand", {e.scalar(1, x), e("Shape", {x}, {{"start", -1}})});
  Value* y = e("RMSNormalization", {x, ones}, attributes);
  return scale != nullptr ? e("Mul", {y, scale}) : y;
}

void expand_gated_norm(Expansion& e) {
  const bool is_sigmoid = choice_attribute(e, "activation", {"sigmoid", "silu", "swish"}) == 0;
  const int64_t width = shape_of_rank(e.input(1), 1, "the scale")[0].value();
  Value* y = shaped_as(e, normalised(e, with_last_axes(e, e.input(), 1, {-1, width}), e.input(1)), e.input());
  e.set_output(0, e("Mul", {y, e(is_sigmoid ? "Sigmoid" : "Swish", {e.input(2)})}));
}

void expand_gated_add(Expansion& e) {
  refuse(e, e.has_input(3), "gate_weight");
  e.set_output(0, e("Add", {e.input(0), e("Mul", {e.input(1), e.input(2)})}));
}

void expand_scaled_silu(Expansion& e) {
  Value* scale = e.has_input(1) ? e.cast(e("Reshape", {e.input(1), e.ints({})}), e.dtype(0))
                                : e.scalar(e.get_float("alpha"), e.input());
  e.set_output(0, e("Swish", {e("Mul", {e.input(), scale})}));
}

void expand_attention_gate(Expansion& e) {
  e.set_output(0, e("Mul", {e("Softplus", {e("Add", {e.input(0), e.input(1)})}), e.input(2)}));
  if (e.has_input(3)) e.set_output(1, e("Sigmoid", {e.input(3)}));
}

void expand_engram_gate(Expansion& e) {
  enum Input { kKey, kQuery, kValue, kKeyScale, kQueryScale, kOutputScale };
  const auto width = static_cast<double>(shape_of_rank(e.input(kKey), 4, "the key")[3].value());
  Value* products = e("Mul", {normalised(e, e.input(kKey), e.input(kKeyScale)),
                              normalised(e, e.input(kQuery), e.input(kQueryScale))});
  Value* dot = e("Div", {e("ReduceSum", {products, e.ints({-1})}), e.scalar(std::sqrt(width), products)});
  Value* root = e("Sqrt", {e("Max", {e("Abs", {dot}), e.scalar(1e-6, dot)})});
  Value* y =
      e("Mul", {e("Sigmoid", {e("Mul", {e("Sign", {dot}), root})}), unsqueeze(e, e.input(kValue), {2})});
  e.set_output(0, y);
  if (e.has_input(kOutputScale)) e.set_output(1, normalised(e, y, e.input(kOutputScale)));
}

/// The first input as [..., branches, hidden]. With `num_branches` it comes with those two axes merged.
Value* streams(Expansion& e) {
  if (e.get_int("num_branches") != 0)
    return with_last_axes(e, e.input(), 1, {positive_attribute(e, "num_branches"), -1});
  if (e.rank(0) < 2) fail("without num_branches, {} must have at least rank 2", e.input()->type.text());
  return e.input();
}

/// A factor for each branch or for each element, in a shape that broadcasts to `x`.
Value* branch_factors(Expansion& e, Value* factors, Value* x) {
  const Dims& shape = shape_of(x);
  if (shape_of(factors).size() == shape.size()) return factors;
  return with_last_axes(e, factors, 1, {shape[shape.size() - 2].value(), -1});
}

void expand_branchwise_norm(Expansion& e) {
  Value* x = streams(e);
  Value* scale =
      e.has_input(1) ? e("Reshape", {e.input(1), e.ints({-1, shape_of(x).back().value()})}) : nullptr;
  e.set_output(0, shaped_as(e, normalised(e, x, scale), e.input()));
}

void expand_pre_mix(Expansion& e) {
  Value* x = streams(e);
  Value* sum =
      e("ReduceSum", {e("Mul", {x, branch_factors(e, e.input(1), x)}), e.ints({-2})}, {{"keepdims", 0}});
  e.set_output(0, e("Mul", {sum, e.scalar(e.get_float("reduction_scale"), sum)}));
}

void expand_post_mix(Expansion& e) {
  Value* x = streams(e);
  Value* injected = e("Mul", {unsqueeze(e, e.input(1), {-2}), branch_factors(e, e.input(2), x)});
  if (e.has_input(3)) x = e("MatMul", {transposed(e, e.input(3)), x});
  e.set_output(0, shaped_as(e, e("Add", {x, injected}), e.input()));
}

/// For each pair of rotated elements, whether its angle comes from the time, the row or the column.
Ints position_streams(const Call& call, int64_t pairs) {
  const Ints& sections = call.get_ints("mrope_section");
  const auto fits = [&](int64_t size) { return size >= 0 && size <= pairs; };
  if (sections.size() != 3 || !std::ranges::all_of(sections, fits) ||
      sections[0] + sections[1] + sections[2] != pairs) {
    fail(ErrorKind::kInvalidModel, "mrope_section must hold three sizes that add up to {} but is {}", pairs,
         to_string(to_dims(sections)));
  }
  const int64_t layout = call.get_int("mrope_layout");
  if (layout != 0 && layout != 1)
    fail(ErrorKind::kInvalidModel, "mrope_layout must be 0 or 1 but is {}", layout);
  Ints chosen(pairs);
  for (int64_t i = 0; i < pairs; ++i) {
    if (layout == 1) {
      chosen[i] = i / 3 < sections[i % 3] ? i % 3 : 0;
    } else {
      chosen[i] = i < sections[0] ? 0 : i < sections[0] + sections[1] ? 1 : 2;
    }
  }
  return chosen;
}

void expand_multimodal_rotary(Expansion& e) {
  refuse(e, e.get_bool("is_packed_batching"), "is_packed_batching");
  if (differ(shape_of_rank(e.input(1), 3, "position_ids")[0], 3))
    fail("position_ids must have the shape [3, batch, tokens] but is {}", e.input(1)->type.text());
  const int64_t pairs = shape_of_rank(e.input(2), 2, "cos_cache")[1].value();
  Value* last = e("Sub", {size_along(e, e.input(2), 0), e.integer(1)});
  Value* positions = checked_lengths(e, e.input(1), e.integer(0), last, "position_ids");
  Value* rows = e("Transpose", {e("Gather", {positions, e.ints(position_streams(e, pairs))})},
                  {{"perm", Ints{1, 2, 0}}});
  Value* places = e("Add", {e("Mul", {rows, e.integer(pairs)}), count_to(e, e.integer(pairs))});
  const auto looked_up = [&](size_t cache) {
    Value* found = e("Gather", {e("Reshape", {e.input(cache), e.ints({-1})}), places});
    return e("Mul", {found, e.scalar(e.get_float("scale"), found)});
  };
  Attributes attributes = attributes_among(e, {"interleaved", "rotary_embedding_dim"});
  if (e.rank(0) == 3) {
    const int64_t heads = e.get_int("num_heads");
    attributes.emplace_back(
        "num_heads", heads != 0 ? heads : divide_evenly(e.shape(0)[2], 2 * pairs, "the hidden size").value());
  }
  e.set_output(0, e("RotaryEmbedding", {e.input(), looked_up(2), looked_up(3)}, std::move(attributes)));
}

/// With fewer query heads than others, each query head serves several neighbours.
void expand_linear_attention(Expansion& e) {
  refuse(e, e.get_int("state_window") != 0, "state_window");
  const int64_t heads = positive_attribute(e, "kv_num_heads");
  const int64_t query_heads = positive_attribute(e, "q_num_heads");
  const Dim size =
      divide_evenly(shape_of_rank(e.input(0), 3, "the query")[2], query_heads, "the query's last size");
  const auto widened = [&](Value* x, int64_t count) {
    if (count >= heads) return x;
    const int64_t group = divide_evenly(heads, count, "kv_num_heads").value();
    return merge_heads(e, repeat_heads(e, split_heads(e, x, count), group));
  };
  const int64_t key_heads =
      divide_evenly(shape_of_rank(e.input(1), 3, "the key")[2], size, "the key's last size").value();
  Attributes attributes = attributes_among(e, {"kv_num_heads", "scale", "update_rule"});
  attributes.emplace_back("q_num_heads", std::max(query_heads, heads));
  const Values results = e.multiple("LinearAttention",
                                    {widened(e.input(0), query_heads), widened(e.input(1), key_heads),
                                     e.input(2), e.input(3), e.input(4), e.input(5)},
                                    2, std::move(attributes));
  for (const size_t i : {0, 1}) e.set_output(i, results[i]);
}

void expand_causal_conv(Expansion& e) {
  refuse(e, e.get_int("ndim") != 1, "an ndim other than 1");
  for (const char* name :
       {"state_window", "state_length", "state_update_capacity", "input_channels", "input_channel_offset"})
    refuse(e, e.get_int(name) != 0, name);
  refuse(e, e.get_int("state_channels_last") != -1, "state_channels_last");
  const bool is_last = e.get_bool("channels_last");
  const auto channels_first = [&](Value* x) {
    return x != nullptr && is_last ? transposed(e, e("Reshape", {x, e.ints({0, 0, -1})})) : x;
  };
  const Values results = e.multiple(
      "CausalConvWithState", {channels_first(e.input(0)), e.input(1), e.input(2), channels_first(e.input(3))},
      2, attributes_among(e, {"activation", "dilation"}));
  for (const size_t i : {0, 1}) {
    if (!is_last) {
      e.set_output(i, results[i]);
      continue;
    }
    Value* shape = e("Concat", {e.ints({0, 0}), e("Shape", {e.input()}, {{"start", 2}})}, {{"axis", 0}});
    e.set_output(i, e("Reshape", {transposed(e, results[i]), shape}));
  }
}

void add_stateful_layers(Registry& registry) {
  registry.add(Op("LinearAttention", kMicrosoftDomain)
                   .inputs("query key value past_state? decay? beta?")
                   .outputs("output present_state")
                   .required("q_num_heads", Op::kInt)
                   .required("kv_num_heads", Op::kInt)
                   .attribute("update_rule", "gated_delta")
                   .attribute("scale", 0.0)
                   .attribute("chunk_size", 64)
                   .attribute("state_window", 0)
                   .expand(expand_linear_attention));
  registry.add(Op("CausalConvWithState", kMicrosoftDomain)
                   .inputs("input weight bias? past_state?")
                   .outputs("output present_state", 3)
                   .attribute("activation", "none")
                   .attribute("channels_last", 0)
                   .attribute("dilation", 1)
                   .attribute("ndim", 1)
                   .attribute("input_channel_offset", 0)
                   .attribute("input_channels", 0)
                   .attribute("state_channels_last", -1)
                   .attribute("state_length", 0)
                   .attribute("state_update_capacity", 0)
                   .attribute("state_window", 0)
                   .expand(expand_causal_conv));
}

}  // namespace

void add_microsoft_mixing(Registry& registry) {
  const auto op = [](const char* type) { return Op(type, kMicrosoftDomain).traits(kWidens); };
  const auto norm = [&](const char* type) { return op(type).attribute("epsilon", 1e-5); };
  const auto mix = [&](const char* type) { return op(type).outputs("output").attribute("num_branches", 0); };
  registry.add(
      norm("GatedRMSNorm").inputs("x scale gate").attribute("activation", "silu").expand(expand_gated_norm));
  registry.add(op("GatedAdd").inputs("x y gate", 4).outputs("output").expand(expand_gated_add));
  registry.add(op("ScaledSiLU").inputs("x scale?").attribute("alpha", 1.0).expand(expand_scaled_silu));
  registry.add(op("LinearAttentionGate")
                   .inputs("a dt_bias decay_scale b?")
                   .outputs("decay", 2)
                   .expand(expand_attention_gate));
  registry.add(norm("EngramGate")
                   .inputs("key query value key_norm_scale query_norm_scale conv_norm_scale?")
                   .outputs("output", 2)
                   .expand(expand_engram_gate));
  registry.add(norm("BranchwiseRMSNorm")
                   .inputs("x scale?")
                   .attribute("num_branches", 0)
                   .expand(expand_branchwise_norm));
  registry.add(mix("HyperConnectionPreMix")
                   .inputs("streams pre_mix")
                   .attribute("reduction_scale", 1.0)
                   .expand(expand_pre_mix));
  registry.add(mix("HyperConnectionPostMix")
                   .inputs("streams block_output post_mix stream_mix?")
                   .expand(expand_post_mix));
  registry.add(Op("MRotaryEmbedding", kMicrosoftDomain)
                   .inputs("input position_ids cos_cache sin_cache")
                   .outputs("output")
                   .required("mrope_section", Op::kInts)
                   .attribute("mrope_layout", 0)
                   .attribute("interleaved", 0)
                   .attribute("is_packed_batching", 0)
                   .attribute("num_heads", 0)
                   .attribute("rotary_embedding_dim", 0)
                   .attribute("scale", 1.0)
                   .expand(expand_multimodal_rotary));
  add_stateful_layers(registry);
}

}  // namespace tensorgraft
