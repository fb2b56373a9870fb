// T5, with its version 1.1 and Flan-T5.

#include <fmt/format.h>

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "models/encoder_decoder.h"

namespace tensorgraft::models {
namespace {

/// Half of the buckets hold one distance each, and the others share the rest by their logarithms. The steps
/// are in float32, as in training, since that decides a distance at the edge of two buckets.
int64_t bucket_of(int64_t distance, int64_t buckets, int64_t farthest) {
  const int64_t exact = buckets / 2;
  if (distance < exact) return distance;
  const auto whole = static_cast<float>(std::log(static_cast<double>(farthest) / static_cast<double>(exact)));
  const float share = std::log(static_cast<float>(distance) / static_cast<float>(exact)) / whole;
  return std::min(exact + static_cast<int64_t>(share * static_cast<float>(buckets - exact)), buckets - 1);
}

class T5 : public EncoderDecoder {
 public:
  explicit T5(const Source& source)
      : settings_(source.settings),
        vocabulary_(settings_.size("vocab_size")),
        hidden_(settings_.size("d_model")),
        heads_(settings_.size("num_heads")),
        width_(heads_ * settings_.size("d_kv")),
        layers_(settings_.size("num_layers")),
        decoder_layers_(settings_.size("num_decoder_layers", layers_)),
        epsilon_(settings_.number("layer_norm_epsilon", 1e-6)) {
    const std::string kind = settings_.text("feed_forward_proj", "relu");
    const bool names_gate = kind.starts_with("gated-");
    const std::string function = kind == "gated-gelu" ? "gelu_new" : kind.substr(names_gate ? 6 : 0);
    is_gated_ = settings_.flag("is_gated_act", names_gate);
    activation_ = activation_named(settings_.text("dense_act_fn", function), settings_,
                                   settings_.has("dense_act_fn") ? "dense_act_fn" : "feed_forward_proj");
    // The length in training, which does not bound that of a text.
    settings_.pass_over("n_positions");
    // Published files hold a table that T5 has never read.
    source.checkpoint.pass_over("decoder.block.0.layer.1.EncDecAttention.relative_attention_bias.weight");
  }

 private:
  ValueRef encode(Network& network, Encoding& encoding) const override {
    const std::vector<Dimension> shape = {"batch_size", "encoder_sequence_length"};
    const ValueRef tokens = network.builder().input("input_ids", DType::kInt64, shape);
    const ValueRef mask = network.builder().input("attention_mask", DType::kInt64, shape);
    encoding.mask = ops::cast(mask, DType::kInt32);
    const ValueRef positions = count_tokens(tokens);
    const ValueRef padding = ops::where(ops::equal(ops::unsqueeze(mask, {1, 2}), 0), -FLT_MAX, 0.0F);
    const ValueRef bias =
        position_bias(network, "encoder", ops::unsqueeze(positions, {0}), positions) + padding;
    ValueRef x = network.embedding(table_of(network, "encoder"), {vocabulary_, hidden_}, tokens);
    for (int64_t i = 0; i < layers_; ++i) {
      const std::string name = fmt::format("encoder.block.{}.layer.", i);
      const Projections parts = project(network, name + "0", x);
      const ValueRef attended = ops::attention(parts.queries, parts.keys, parts.values, bias, {}, {}, {},
                                               {.kv_num_heads = heads_, .q_num_heads = heads_, .scale = 1});
      x = x + network.linear(name + "0.SelfAttention.o", attended, hidden_);
      x = x + feed_forward(network, name + "1", x);
    }
    x = network.rms_norm("encoder.final_layer_norm", x, epsilon_);
    for (int64_t i = 0; i < decoder_layers_; ++i) {
      const std::string name = fmt::format("decoder.block.{}.layer.1.EncDecAttention.", i);
      const ValueRef keys = network.linear(name + "k", x, width_);
      encoding.add_layer(keys, network.linear(name + "v", x, width_), heads_);
    }
    return x;
  }

  ValueRef decode(Network& network, CausalText& text, const Encoding& encoding) const override {
    const ValueRef positions = text.positions();
    const AttentionSettings how = {
        .heads = heads_,
        .key_heads = heads_,
        .scale = 1,
        .bias = position_bias(network, "decoder", positions, text.key_positions())};
    const std::string table = table_of(network, "decoder");
    ValueRef x = network.embedding(table, {vocabulary_, hidden_}, text.tokens());
    for (int64_t i = 0; i < decoder_layers_; ++i) {
      const std::string name = fmt::format("decoder.block.{}.layer.", i);
      x = x + network.linear(name + "0.SelfAttention.o", text.attend(project(network, name + "0", x), how),
                             hidden_);
      const ValueRef normed = network.rms_norm(name + "1.layer_norm", x, epsilon_);
      const ValueRef queries = network.linear(name + "1.EncDecAttention.q", normed, width_);
      x = x + network.linear(name + "1.EncDecAttention.o", encoding.attend(i, queries, 1), hidden_);
      x = x + feed_forward(network, name + "2", x);
    }
    x = network.rms_norm("decoder.final_layer_norm", x, epsilon_);
    if (settings_.flag("scale_decoder_outputs", settings_.flag("tie_word_embeddings", true)))
      x = x * (1 / std::sqrt(hidden_));
    // T5's tie_word_embeddings only says whether to scale. Its output layer is its own if the file has one.
    return network.logits("lm_head", "shared", true, x, vocabulary_);
  }

  /// A file may repeat the shared table under each stack's name.
  std::string table_of(Network& network, const std::string& stack) const {
    Checkpoint& checkpoint = network.checkpoint();
    const std::string own = stack + ".embed_tokens";
    if (!checkpoint.has(own + ".weight")) return "shared";
    const Shape shape = {vocabulary_, hidden_};
    return checkpoint.take(own + ".weight", shape).bytes == checkpoint.take("shared.weight", shape).bytes
               ? "shared"
               : own;
  }

  /// [batch or 1, heads, queries, keys], from the positions [batch or 1, queries] and [keys].
  ValueRef position_bias(Network& network, const std::string& stack, const ValueRef& queries,
                         const ValueRef& keys) const {
    constexpr int64_t kMostDistance = 1 << 20;
    const int64_t buckets = settings_.size("relative_attention_num_buckets", 32);
    const int64_t farthest = settings_.size("relative_attention_max_distance", 128);
    if (buckets < 4) settings_.reject("relative_attention_num_buckets", "but must be at least 4");
    if (farthest <= buckets / 2 || farthest > kMostDistance) {
      settings_.reject("relative_attention_max_distance",
                       fmt::format("but must be from {} to {}", buckets / 2 + 1, kMostDistance));
    }
    // An encoder gives half of its buckets to the keys that come after the query.
    const int64_t each_way = stack == "encoder" ? buckets / 2 : buckets;
    std::vector<int64_t> by_offset;
    for (int64_t offset = -farthest; offset <= farthest; ++offset) {
      const int64_t bucket = bucket_of(std::abs(offset), each_way, farthest);
      by_offset.push_back(offset <= 0 ? bucket : stack == "encoder" ? each_way + bucket : 0);
    }
    const std::string name = stack + ".block.0.layer.0.SelfAttention.relative_attention_bias";
    const Builder::Scope scope = network.builder().scope(name);
    const ValueRef table =
        ops::transpose(ops::gather(network.weight(name + ".weight", {buckets, heads_}), by_offset));
    const ValueRef offsets = ops::clip(keys - ops::unsqueeze(queries, {2}), -farthest, farthest);
    return ops::transpose(ops::gather(table, offsets + farthest, {.axis = 1}), {.perm = {1, 0, 2, 3}});
  }

  Projections project(Network& network, const std::string& name, const ValueRef& x) const {
    const ValueRef normed = network.rms_norm(name + ".layer_norm", x, epsilon_);
    return {network.linear(name + ".SelfAttention.q", normed, width_),
            network.linear(name + ".SelfAttention.k", normed, width_),
            network.linear(name + ".SelfAttention.v", normed, width_)};
  }

  ValueRef feed_forward(Network& network, const std::string& name, const ValueRef& x) const {
    const int64_t inner = settings_.size("d_ff");
    const ValueRef normed = network.rms_norm(name + ".layer_norm", x, epsilon_);
    const std::string layer = name + ".DenseReluDense.";
    ValueRef wide = activation_(network.linear(layer + (is_gated_ ? "wi_0" : "wi"), normed, inner));
    if (is_gated_) wide = wide * network.linear(layer + "wi_1", normed, inner);
    return network.linear(layer + "wo", wide, hidden_);
  }

  const Settings& settings_;
  const int64_t vocabulary_;
  const int64_t hidden_;
  const int64_t heads_;
  const int64_t width_;
  const int64_t layers_;
  const int64_t decoder_layers_;
  const double epsilon_;
  bool is_gated_;
  ActivationFunction activation_;
};

}  // namespace

Graph build_t5(const Source& source) { return T5(source).build(source); }

}  // namespace tensorgraft::models
