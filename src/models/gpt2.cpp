#include <fmt/format.h>

#include <cmath>

#include "models/architectures.h"
#include "models/causal_text.h"
#include "models/network.h"

namespace tensorgraft::models {
namespace {

/// GPT-2 stores its matrices as [inputs, outputs].
ValueRef affine(Network& network, const std::string& layer, const ValueRef& x, int64_t outputs) {
  const Builder::Scope scope = network.builder().scope(layer);
  const ValueRef product = ops::matmul(x, network.weight(layer + ".weight", {width_of(x), outputs}));
  return product + network.vector(layer + ".bias", outputs);
}

ValueRef attention(Network& network, CausalText& text, const std::string& name, const ValueRef& x,
                   const AttentionSettings& how) {
  // Older files hold the causal mask.
  network.checkpoint().pass_over(name + ".bias");
  network.checkpoint().pass_over(name + ".masked_bias");
  const ValueRef packed = affine(network, name + ".c_attn", x, 3 * width_of(x));
  Builder::Scope scope = network.builder().scope(name);
  const std::vector<ValueRef> parts = ops::split(packed, {}, {.axis = 2, .num_outputs = 3});
  const ValueRef attended = text.attend({parts[0], parts[1], parts[2]}, how);
  scope.reset();
  return affine(network, name + ".c_proj", attended, width_of(x));
}

}  // namespace

Graph build_gpt2(const Source& source) {
  const Settings& settings = source.settings;
  const int64_t hidden = settings.size("n_embd");
  const int64_t heads = settings.size("n_head");
  const int64_t positions = settings.size("n_positions");
  const int64_t vocabulary = settings.size("vocab_size");
  const int64_t inner = settings.has("n_inner") ? settings.size("n_inner") : 4 * hidden;
  const double epsilon = settings.number("layer_norm_epsilon", 1e-5);
  const ActivationFunction activation =
      activation_named(settings.text("activation_function", "gelu_new"), settings, "activation_function");
  if (hidden % heads != 0) settings.reject("n_head", "but must divide n_embd");
  const int64_t head_size = hidden / heads;
  const double scale = settings.flag("scale_attn_weights", true) ? 1 / std::sqrt(head_size) : 1;
  const bool scales_by_depth = settings.flag("scale_attn_by_inverse_layer_idx", false);
  // An older name for the positions, a matter of half precision, and the head for multiple choice.
  for (const char* key : {"n_ctx", "reorder_and_upcast_attn", "summary_activation", "summary_proj_to_labels",
                          "summary_type", "summary_use_proj"}) {
    settings.pass_over(key);
  }
  if (settings.count("n_special", 0) != 0) settings.refuse("n_special", "and only 0 is supported");
  settings.pass_over("predict_special_tokens");

  Network network(source.checkpoint, "gpt2");
  CausalText text = CausalText::with_cache(network.builder());
  const std::string root = source.checkpoint.has("wpe.weight") ? "" : "transformer.";
  ValueRef x = network.embedding(root + "wte", {vocabulary, hidden}, text.tokens());
  x = x + network.embedding(root + "wpe", {positions, hidden}, text.positions());
  for (int64_t i = 0, layers = settings.size("n_layer"); i < layers; ++i) {
    const std::string name = fmt::format("{}h.{}.", root, i);
    const AttentionSettings how = {heads, heads,
                                   scales_by_depth ? scale / static_cast<double>(i + 1) : scale};
    x = x + attention(network, text, name + "attn", network.layer_norm(name + "ln_1", x, epsilon), how);
    const ValueRef wide =
        affine(network, name + "mlp.c_fc", network.layer_norm(name + "ln_2", x, epsilon), inner);
    x = x + affine(network, name + "mlp.c_proj", activation(wide), hidden);
  }
  x = network.layer_norm(root + "ln_f", x, epsilon);
  text.finish(
      network.logits("lm_head", root + "wte", settings.flag("tie_word_embeddings", true), x, vocabulary));
  network.set_context_length(positions);
  return network.builder().graph();
}

}  // namespace tensorgraft::models
