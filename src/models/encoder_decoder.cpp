#include "models/encoder_decoder.h"

#include <fmt/format.h>

#include <cfloat>

#include "tensorgraft/ops/microsoft.h"

namespace tensorgraft::models {
namespace {

ValueRef split_heads(const ValueRef& x, int64_t heads) {
  return ops::transpose(ops::reshape(x, {0, 0, heads, width_of(x) / heads}), {.perm = {0, 2, 1, 3}});
}

/// Makes `value` an output of the encoder, and returns the decoder's input for it.
ValueRef hand_over(const ValueRef& value, const std::string& name, const Builder& encoder,
                   const Builder& decoder) {
  encoder.output("present." + name, value);
  std::vector<Dimension> shape = value.shape().value();
  shape[0] = "batch_size";
  shape[2] = "encoder_sequence_length";
  return decoder.input("past_key_values." + name, DType::kFloat32, shape);
}

}  // namespace

void Encoding::add_layer(const ValueRef& flat_keys, const ValueRef& flat_values, int64_t heads) {
  keys.push_back(split_heads(flat_keys, heads));
  values.push_back(split_heads(flat_values, heads));
}

ValueRef Encoding::attend(size_t layer, const ValueRef& queries, double scale) const {
  const int64_t heads = std::get<int64_t>(keys[layer].shape().value()[1]);
  ops::microsoft::MultiHeadAttentionOptions options = {.scale = scale};
  if (mask.is_given()) options.mask_filter_value = -FLT_MAX;
  return ops::microsoft::multi_head_attention(queries, heads, keys[layer], values[layer], {}, mask, {}, {},
                                              {}, options);
}

Graph EncoderDecoder::build(const Source& source) const {
  const std::string name = source.settings.text("model_type");
  const bool is_whole = source.part == ModelPart::kWhole;
  Network encoder(source.checkpoint, is_whole ? name : name + "_encoder");
  Encoding encoding;
  const ValueRef hidden = encode(encoder, encoding);
  if (is_whole) {
    CausalText text = CausalText::whole(encoder.builder());
    text.finish(decode(encoder, text, encoding));
    encoder.builder().output("encoder_last_hidden_state", hidden);
    return encoder.builder().graph();
  }

  encoder.builder().output("last_hidden_state", hidden);
  Network decoder(source.checkpoint, name + "_decoder");
  CausalText text = CausalText::with_cache(decoder.builder(), "decoder.");
  Encoding fed;
  for (size_t i = 0; i < encoding.keys.size(); ++i) {
    const std::string layer = fmt::format("{}.encoder.", i);
    fed.keys.push_back(hand_over(encoding.keys[i], layer + "key", encoder.builder(), decoder.builder()));
    fed.values.push_back(
        hand_over(encoding.values[i], layer + "value", encoder.builder(), decoder.builder()));
  }
  text.finish(decode(decoder, text, fed));
  return (source.part == ModelPart::kEncoder ? encoder : decoder).builder().graph();
}

}  // namespace tensorgraft::models
