// Llama and its relatives: Mistral, Mixtral, Qwen2, Qwen3, Phi-3 and Gemma.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "models/architectures.h"
#include "models/experts.h"
#include "models/rotary.h"

namespace tensorgraft::models {
namespace {

using Windows = LlamaVariant::Windows;
using Experts = LlamaVariant::Experts;

class Llama {
 public:
  Llama(const Source& source, const LlamaVariant& variant)
      : settings_(source.settings),
        variant_(variant),
        network_(source.checkpoint, settings_.text("model_type")),
        text_(CausalText::with_cache(network_.builder())),
        layers_(settings_.size("num_hidden_layers")),
        hidden_(settings_.size("hidden_size")),
        heads_(settings_.size("num_attention_heads")),
        key_heads_(settings_.size("num_key_value_heads", heads_)),
        head_size_(settings_.size("head_dim", variant.head_size != 0 ? variant.head_size : hidden_ / heads_)),
        epsilon_(settings_.number("rms_norm_eps", variant.epsilon)),
        layer_types_(settings_.texts("layer_types")) {
    if (heads_ % key_heads_ != 0)
      settings_.reject("num_key_value_heads", "but must divide num_attention_heads");
    if (!layer_types_.empty() && std::ssize(layer_types_) != layers_)
      settings_.reject("layer_types", fmt::format("of {}, for {} layers", layer_types_.size(), layers_));
    for (const char* key : {"rope_interleaved", "use_mrope", "use_bidirectional_attention", "lm_head_bias"}) {
      settings_.expect(key, false);
    }
    // The first Llama's files repeat their context length under this name.
    settings_.pass_over("max_sequence_length");
    for (const char* key : {"full_attn_mod", "interpolate_factor"}) {
      if (variant.is_phi && settings_.number(key, 1) != 1) settings_.refuse(key, "and only 1 is supported");
    }
  }

  Graph build() {
    const int64_t vocabulary = settings_.size("vocab_size");
    const bool is_tied = settings_.flag("tie_word_embeddings", variant_.gemma != 0);
    // Of two names for one weight, a file may have kept either.
    const bool is_under_head = is_tied && !network_.checkpoint().has("model.embed_tokens.weight") &&
                               network_.checkpoint().has("lm_head.weight");
    const std::string table = is_under_head ? "lm_head" : "model.embed_tokens";
    ValueRef x = network_.embedding(table, {vocabulary, hidden_}, text_.tokens());
    if (variant_.gemma != 0) x = x * std::sqrt(hidden_);
    for (int64_t i = 0; i < layers_; ++i) x = layer(i, x);
    ValueRef logits = network_.logits("lm_head", table, is_tied, norm("model.norm", x), vocabulary);
    const double cap =
        variant_.gemma < 2 ? 0 : softcap("final_logit_softcapping", variant_.gemma == 2 ? 30 : 0);
    if (cap != 0) logits = ops::tanh(logits / cap) * cap;
    text_.finish(logits);
    network_.set_context_length(context_length_);
    return network_.builder().graph();
  }

 private:
  /// 0 for none.
  double softcap(const std::string& key, double fallback) const {
    return settings_.has(key) ? settings_.number(key) : settings_.is_null(key) ? 0 : fallback;
  }

  /// Gemma stores each scale less one.
  ValueRef norm(const std::string& name, const ValueRef& x) const {
    return network_.rms_norm(name, x, epsilon_, variant_.gemma != 0 ? 1 : 0);
  }

  ValueRef layer(int64_t index, ValueRef x) {
    const std::string name = fmt::format("model.layers.{}.", index);
    const ValueRef attended = attention(index, name + "self_attn", norm(name + "input_layernorm", x));
    if (variant_.gemma < 2) {
      x = x + attended;
      return x + feed_forward(index, name, norm(name + "post_attention_layernorm", x));
    }
    x = x + norm(name + "post_attention_layernorm", attended);
    const ValueRef fed = feed_forward(index, name, norm(name + "pre_feedforward_layernorm", x));
    return x + norm(name + "post_feedforward_layernorm", fed);
  }

  /// 0 for a layer that sees every earlier token.
  int64_t window_of(int64_t index) const {
    const Windows windows = variant_.windows;
    if (windows == Windows::kOnlyIfListed && layer_types_.empty()) return 0;
    int64_t window =
        settings_.is_null("sliding_window") ? 0 : settings_.count("sliding_window", variant_.window);
    bool slides = true;
    if (windows == Windows::kLater || windows == Windows::kAllIfUsed) {
      if (!settings_.flag("use_sliding_window", false)) window = 0;
      slides = index >= settings_.count("max_window_layers", 28) || windows == Windows::kAllIfUsed;
    } else if (windows == Windows::kAlternating) {
      slides = (index + 1) % (variant_.gemma == 2 ? 2 : settings_.size("sliding_window_pattern", 6)) != 0;
      if (settings_.count("sliding_window_size", window) != window)
        settings_.reject("sliding_window_size", "which contradicts sliding_window");
    }
    if (layer_types_.empty()) return slides ? window : 0;
    const std::string& type = layer_types_[index];
    if (type == "full_attention") return 0;
    if (type != "sliding_attention")
      settings_.refuse("layer_types", fmt::format("with '{}', which is no kind of layer that we know", type));
    if (window == 0)
      settings_.reject("layer_types", "with sliding_attention, but no sliding_window is in use");
    return window;
  }

  /// Gemma 3 has other frequencies in its layers with a window.
  RotaryFrequencies read_frequencies(bool is_local) const {
    RotaryFrequencies::Defaults defaults = {
        .theta = is_local ? settings_.number("rope_local_base_freq", 1e4)
                          : settings_.number("rope_theta", variant_.theta),
        .head_size = head_size_,
        .positions = settings_.size("max_position_embeddings", variant_.positions),
        .fraction = settings_.number("partial_rotary_factor", 1),
        .is_phi = variant_.is_phi};
    if (variant_.is_phi || settings_.has("original_max_position_embeddings"))
      defaults.original_positions = settings_.size("original_max_position_embeddings", 4096);
    if (settings_.has("rope_scaling") && !is_local) return {settings_.object("rope_scaling"), defaults};
    const Settings parameters = settings_.object("rope_parameters");
    if (variant_.gemma != 3) return {parameters, defaults};
    return {parameters.object(is_local ? "sliding_attention" : "full_attention"), defaults};
  }

  /// Made at the first layer, once its weights have vouched for the size of a head.
  const Rotation& rotation(bool has_window) {
    const size_t kinds = variant_.gemma == 3 ? 2 : 1;
    while (rotations_.size() < kinds) {
      const RotaryFrequencies frequencies = read_frequencies(rotations_.size() == 1);
      context_length_ = std::max(context_length_, frequencies.context_length);
      rotations_.emplace_back(network_.builder(), frequencies, text_);
    }
    return has_window ? rotations_.back() : rotations_.front();
  }

  ValueRef norm_heads(const std::string& name, const ValueRef& x) const {
    const int64_t width = width_of(x);
    return ops::reshape(norm(name, ops::reshape(x, {0, 0, width / head_size_, head_size_})), {0, 0, width});
  }

  Projections project(const std::string& name, const ValueRef& x, bool has_bias) {
    const int64_t query_width = heads_ * head_size_;
    const int64_t key_width = key_heads_ * head_size_;
    if (variant_.is_phi) {
      const auto parts = network_.linears(name + ".qkv_proj", x, {query_width, key_width, key_width});
      return {parts[0], parts[1], parts[2]};
    }
    return {network_.linear(name + ".q_proj", x, query_width, has_bias),
            network_.linear(name + ".k_proj", x, key_width, has_bias),
            network_.linear(name + ".v_proj", x, key_width, has_bias)};
  }

  ValueRef attention(int64_t index, const std::string& name, const ValueRef& x) {
    const bool has_bias = settings_.flag("attention_bias", false);
    Projections parts = project(name, x, has_bias || variant_.has_projection_bias);
    if (variant_.has_head_norms) {
      parts.queries = norm_heads(name + ".q_norm", parts.queries);
      parts.keys = norm_heads(name + ".k_norm", parts.keys);
    }
    const double divisor =
        variant_.gemma < 2 ? static_cast<double>(head_size_) : settings_.number("query_pre_attn_scalar", 256);
    const AttentionSettings how = {.heads = heads_,
                                   .key_heads = key_heads_,
                                   .scale = 1 / std::sqrt(divisor),
                                   .softcap = variant_.gemma == 2 ? softcap("attn_logit_softcapping", 50) : 0,
                                   .window = window_of(index)};
    const Rotation& rotate = rotation(how.window != 0);
    network_.checkpoint().pass_over(name + ".rotary_emb.inv_freq");
    Builder::Scope scope = network_.builder().scope(name);
    const ValueRef attended =
        text_.attend({rotate(parts.queries, heads_), rotate(parts.keys, key_heads_), parts.values}, how);
    scope.reset();
    return network_.linear(name + ".o_proj", attended, hidden_, has_bias && !variant_.has_projection_bias);
  }

  /// None for a layer without experts.
  std::optional<ExpertSettings> experts_of(int64_t index) const {
    if (variant_.experts == Experts::kNone) return std::nullopt;
    const int64_t count = settings_.count(settings_.has("num_experts") ? "num_experts" : "num_local_experts");
    const int64_t chosen = settings_.size("num_experts_per_tok");
    ExpertSettings experts = {count, chosen, settings_.size("intermediate_size"), true, {"w1", "w3", "w2"}};
    if (variant_.experts == Experts::kQwen) {
      experts = {count,
                 chosen,
                 settings_.size("moe_intermediate_size"),
                 settings_.flag("norm_topk_prob", false),
                 {"gate_proj", "up_proj", "down_proj"}};
      const std::vector<double> plain = settings_.numbers("mlp_only_layers");
      if ((index + 1) % settings_.size("decoder_sparse_step", 1) != 0 || count == 0 ||
          std::count(plain.begin(), plain.end(), index) > 0)
        return std::nullopt;
    }
    if (chosen > count)
      settings_.reject("num_experts_per_tok", fmt::format("but there are {} experts", count));
    const std::string activation = settings_.text("hidden_act", "silu");
    if (activation != "silu" && activation != "swish")
      settings_.refuse("hidden_act", "and experts must use silu");
    return experts;
  }

  ActivationFunction activation() const {
    // The first Gemma's files give an exact GELU in hidden_act, which hidden_activation came to correct.
    const bool is_corrected =
        variant_.gemma > 1 || (variant_.gemma == 1 && settings_.has("hidden_activation"));
    const std::string key = is_corrected ? "hidden_activation" : "hidden_act";
    settings_.pass_over("hidden_act");
    return activation_named(settings_.text(key, variant_.gemma != 0 ? "gelu_pytorch_tanh" : "silu"),
                            settings_, key);
  }

  ValueRef feed_forward(int64_t index, const std::string& layer, const ValueRef& x) {
    const std::string name = layer + "mlp";
    if (const std::optional<ExpertSettings> experts = experts_of(index)) {
      const std::string older = layer + "block_sparse_moe";
      return mix_experts(network_, network_.checkpoint().has(older + ".gate.weight") ? older : name, x,
                         *experts);
    }
    const int64_t inner = settings_.size("intermediate_size");
    const bool has_bias = settings_.flag("mlp_bias", false);
    const std::vector<ValueRef> halves =
        variant_.is_phi ? network_.linears(name + ".gate_up_proj", x, {inner, inner})
                        : std::vector{network_.linear(name + ".gate_proj", x, inner, has_bias),
                                      network_.linear(name + ".up_proj", x, inner, has_bias)};
    return network_.linear(name + ".down_proj", activation()(halves[0]) * halves[1], hidden_, has_bias);
  }

  const Settings& settings_;
  const LlamaVariant& variant_;
  Network network_;
  CausalText text_;
  const int64_t layers_;
  const int64_t hidden_;
  const int64_t heads_;
  const int64_t key_heads_;
  const int64_t head_size_;
  const double epsilon_;
  const std::vector<std::string> layer_types_;
  std::vector<Rotation> rotations_;
  int64_t context_length_ = 0;
};

}  // namespace

Graph build_llama(const Source& source, const LlamaVariant& variant) {
  return Llama(source, variant).build();
}

}  // namespace tensorgraft::models
