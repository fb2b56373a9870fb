#include "models/causal_text.h"

#include <fmt/format.h>

#include "models/network.h"

namespace tensorgraft::models {
namespace {

ValueRef second_size(const ValueRef& x) { return ops::gather(ops::shape(x), 1); }

/// The position of the last one in each row. GroupQueryAttention knows lengths and not masks, so a zero that
/// comes before a one makes an index go out of range, and the error names the node.
ValueRef last_positions(const Builder& builder, const ValueRef& mask, const ValueRef& lengths) {
  const ValueRef last = ops::argmax(mask, {.axis = 1, .keepdims = 0, .select_last_index = 1});
  const ValueRef gaps = last + 1 - ops::reshape(lengths, {-1});
  const Builder::Scope scope = builder.scope("must_be_ones_and_then_zeros");
  return last + ops::gather(Tensor::zeros(DType::kInt64, {1}), gaps);
}

}  // namespace

ValueRef count_tokens(const ValueRef& x) { return ops::range(0, second_size(x), 1); }

CausalText CausalText::with_cache(const Builder& builder, std::string part) {
  CausalText text(builder, builder.input("input_ids", DType::kInt64, {"batch_size", "sequence_length"}));
  const ValueRef mask =
      builder.input("attention_mask", DType::kInt64, {"batch_size", "total_sequence_length"});
  const Builder::Scope scope = builder.scope("attention_mask");
  const ValueRef lengths = ops::reduce_sum(mask, {1});
  const ValueRef total = second_size(mask);
  text.cache_ = {std::move(part), lengths, total,
                 ops::cast(last_positions(builder, mask, lengths), DType::kInt32),
                 ops::cast(total, DType::kInt32)};
  return text;
}

CausalText CausalText::whole(const Builder& builder) {
  return {builder, builder.input("decoder_input_ids", DType::kInt64, {"batch_size", "sequence_length"})};
}

ValueRef CausalText::positions() const {
  const Builder::Scope scope = builder_.scope("positions");
  if (!cache_) return ops::unsqueeze(count_tokens(tokens_), {0});
  // A first prompt that is padded has more tokens than its length.
  return ops::max({cache_->lengths - second_size(tokens_), 0}) + count_tokens(tokens_);
}

ValueRef CausalText::key_positions() const {
  return cache_ ? ops::range(0, cache_->total, 1) : count_tokens(tokens_);
}

ValueRef CausalText::attend(const Projections& x, const AttentionSettings& settings) {
  AttributeMap attributes = {{"kv_num_heads", settings.key_heads}, {"scale", settings.scale}};
  if (settings.softcap != 0) attributes["softcap"] = settings.softcap;
  if (!cache_) {
    attributes.insert({{"q_num_heads", settings.heads}, {"is_causal", int64_t{1}}});
    return builder_.node("Attention", {x.queries, x.keys, x.values, settings.bias}, attributes)[0];
  }
  attributes["num_heads"] = settings.heads;
  if (settings.window != 0) attributes["local_window_size"] = settings.window;

  const std::string layer = fmt::format("{}.{}", presents_.size() / 2, cache_->part);
  std::vector<Dimension> shape = {"batch_size", settings.key_heads, "past_sequence_length",
                                  width_of(x.keys) / settings.key_heads};
  Arguments inputs = {x.queries, x.keys, x.values};
  for (const char* kind : {"key", "value"}) {
    inputs.emplace_back(builder_.input("past_key_values." + layer + kind, DType::kFloat32, shape));
  }
  inputs.insert(inputs.end(), {cache_->last_keys, cache_->narrow_total});
  if (settings.bias.is_given())
    inputs.insert(inputs.end(), {Argument(), Argument(), Argument(), settings.bias});
  const std::vector<ValueRef> results =
      builder_.node("GroupQueryAttention", inputs, attributes, 3, "com.microsoft");
  shape[2] = "total_sequence_length";
  presents_.push_back({"present." + layer + "key", results[1], shape});
  presents_.push_back({"present." + layer + "value", results[2], shape});
  return results[0];
}

void CausalText::finish(const ValueRef& logits) const {
  builder_.output("logits", logits,
                  std::vector<Dimension>{"batch_size", "sequence_length", width_of(logits)});
  for (const Present& present : presents_) builder_.output(present.name, present.value, present.shape);
}

}  // namespace tensorgraft::models
