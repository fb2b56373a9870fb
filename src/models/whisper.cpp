#include <fmt/format.h>

#include <cmath>

#include "models/encoder_decoder.h"

namespace tensorgraft::models {
namespace {

constexpr double kEpsilon = 1e-5;

class Whisper : public EncoderDecoder {
 public:
  explicit Whisper(const Settings& settings)
      : settings_(settings),
        hidden_(settings.size("d_model")),
        activation_(
            activation_named(settings.text("activation_function", "gelu"), settings, "activation_function")) {
    settings.expect("scale_embedding", false);
    // Another name for encoder_layers, the head for classifying, and the aligning of words.
    for (const char* key :
         {"num_hidden_layers", "classifier_proj_size", "use_weighted_layer_sum", "median_filter_width"}) {
      settings.pass_over(key);
    }
  }

 private:
  ValueRef encode(Network& network, Encoding& encoding) const override {
    const int64_t bands = settings_.size("num_mel_bins");
    const int64_t positions = settings_.size("max_source_positions");
    const int64_t heads = heads_of("encoder");
    ValueRef x =
        network.builder().input("input_features", DType::kFloat32, {"batch_size", bands, 2 * positions});
    x = convolution(network, "model.encoder.conv1", x, bands, 1);
    x = convolution(network, "model.encoder.conv2", x, hidden_, 2);
    x = ops::transpose(x, {.perm = {0, 2, 1}});
    x = x + network.weight("model.encoder.embed_positions.weight", {positions, hidden_});
    for (int64_t i = 0, layers = settings_.size("encoder_layers"); i < layers; ++i) {
      const std::string name = fmt::format("model.encoder.layers.{}.", i);
      const Projections parts = project(network, name, x);
      const ValueRef attended = ops::attention(parts.queries, parts.keys, parts.values, {}, {}, {}, {},
                                               {.kv_num_heads = heads, .q_num_heads = heads});
      x = x + network.linear(name + "self_attn.out_proj", attended, hidden_, true);
      x = x + feed_forward(network, name, x, settings_.size("encoder_ffn_dim"));
    }
    x = network.layer_norm("model.encoder.layer_norm", x, kEpsilon);
    for (int64_t i = 0, layers = settings_.size("decoder_layers"); i < layers; ++i) {
      const std::string name = fmt::format("model.decoder.layers.{}.encoder_attn.", i);
      const ValueRef keys = network.linear(name + "k_proj", x, hidden_);
      encoding.add_layer(keys, network.linear(name + "v_proj", x, hidden_, true), heads_of("decoder"));
    }
    return x;
  }

  ValueRef decode(Network& network, CausalText& text, const Encoding& encoding) const override {
    const int64_t vocabulary = settings_.size("vocab_size");
    const int64_t positions = settings_.size("max_target_positions");
    const int64_t heads = heads_of("decoder");
    const int64_t head_size = hidden_ / heads;
    const AttentionSettings how = {heads, heads, 1 / std::sqrt(head_size)};
    ValueRef x = network.embedding("model.decoder.embed_tokens", {vocabulary, hidden_}, text.tokens());
    x = x + network.embedding("model.decoder.embed_positions", {positions, hidden_}, text.positions());
    for (size_t i = 0; i < encoding.keys.size(); ++i) {
      const std::string name = fmt::format("model.decoder.layers.{}.", i);
      x = x + network.linear(name + "self_attn.out_proj", text.attend(project(network, name, x), how),
                             hidden_, true);
      const ValueRef normed = network.layer_norm(name + "encoder_attn_layer_norm", x, kEpsilon);
      const ValueRef queries = network.linear(name + "encoder_attn.q_proj", normed, hidden_, true);
      x = x + network.linear(name + "encoder_attn.out_proj", encoding.attend(i, queries, how.scale), hidden_,
                             true);
      x = x + feed_forward(network, name, x, settings_.size("decoder_ffn_dim"));
    }
    network.set_context_length(positions);
    x = network.layer_norm("model.decoder.layer_norm", x, kEpsilon);
    return network.logits("proj_out", "model.decoder.embed_tokens",
                          settings_.flag("tie_word_embeddings", true), x, vocabulary);
  }

  int64_t heads_of(const std::string& stack) const {
    const std::string key = stack + "_attention_heads";
    const int64_t heads = settings_.size(key);
    if (hidden_ % heads != 0) settings_.reject(key, "but must divide d_model");
    return heads;
  }

  ValueRef convolution(Network& network, const std::string& name, const ValueRef& x, int64_t channels,
                       int64_t stride) const {
    const Builder::Scope scope = network.builder().scope(name);
    const ValueRef filters = network.weight(name + ".weight", {hidden_, channels, 3});
    const ValueRef bias = network.vector(name + ".bias", hidden_);
    return ops::gelu(ops::conv(x, filters, bias, {.pads = {1, 1}, .strides = {stride}}));
  }

  Projections project(Network& network, const std::string& name, const ValueRef& x) const {
    const ValueRef normed = network.layer_norm(name + "self_attn_layer_norm", x, kEpsilon);
    return {network.linear(name + "self_attn.q_proj", normed, hidden_, true),
            network.linear(name + "self_attn.k_proj", normed, hidden_),
            network.linear(name + "self_attn.v_proj", normed, hidden_, true)};
  }

  ValueRef feed_forward(Network& network, const std::string& name, const ValueRef& x, int64_t inner) const {
    const ValueRef normed = network.layer_norm(name + "final_layer_norm", x, kEpsilon);
    return network.linear(name + "fc2", activation_(network.linear(name + "fc1", normed, inner, true)),
                          hidden_, true);
  }

  const Settings& settings_;
  const int64_t hidden_;
  const ActivationFunction activation_;
};

}  // namespace

Graph build_whisper(const Source& source) { return Whisper(source.settings).build(source); }

}  // namespace tensorgraft::models
