// BERT's encoder without a head, which most sentence-embedding models are.

#include <fmt/format.h>

#include <cfloat>

#include "models/architectures.h"
#include "models/network.h"
#include "tensorgraft/ops/microsoft.h"

namespace tensorgraft::models {

Graph build_bert(const Source& source) {
  const Settings& settings = source.settings;
  const int64_t hidden = settings.size("hidden_size");
  const int64_t heads = settings.size("num_attention_heads");
  const int64_t inner = settings.size("intermediate_size");
  const double epsilon = settings.number("layer_norm_eps", 1e-12);
  const ActivationFunction activation =
      activation_named(settings.text("hidden_act", "gelu"), settings, "hidden_act");
  if (hidden % heads != 0) settings.reject("num_attention_heads", "but must divide hidden_size");
  if (settings.text("position_embedding_type", "absolute") != "absolute")
    settings.refuse("position_embedding_type", "and only absolute is supported");
  settings.expect("is_decoder", false);
  for (const char* key : {"attention_probs_dropout_prob", "hidden_dropout_prob"}) settings.pass_over(key);
  // The pooler was trained for a classifier. Embeddings are made of the tokens.
  for (const char* name : {"embeddings.position_ids", "pooler.dense.weight", "pooler.dense.bias"})
    source.checkpoint.pass_over(name);

  Network network(source.checkpoint, "bert");
  const auto input = [&](const char* name) {
    return network.builder().input(name, DType::kInt64, {"batch_size", "sequence_length"});
  };
  const auto embed = [&](const char* table, int64_t rows, const ValueRef& indices) {
    return network.embedding(fmt::format("embeddings.{}_embeddings", table), {rows, hidden}, indices);
  };
  const ValueRef tokens = input("input_ids");
  const ValueRef mask = ops::cast(input("attention_mask"), DType::kInt32);
  ValueRef x = embed("word", settings.size("vocab_size"), tokens);
  x = x + embed("token_type", settings.size("type_vocab_size", 2), input("token_type_ids"));
  x = x + embed("position", settings.size("max_position_embeddings", 512),
                ops::range(0, ops::gather(ops::shape(tokens), 1), 1));
  x = network.layer_norm("embeddings.LayerNorm", x, epsilon);
  for (int64_t i = 0, layers = settings.size("num_hidden_layers"); i < layers; ++i) {
    const std::string name = fmt::format("encoder.layer.{}.", i);
    const ValueRef queries = network.linear(name + "attention.self.query", x, hidden, true);
    const ValueRef keys = network.linear(name + "attention.self.key", x, hidden, true);
    const ValueRef values = network.linear(name + "attention.self.value", x, hidden, true);
    const ValueRef attended = ops::microsoft::multi_head_attention(queries, heads, keys, values, {}, mask, {},
                                                                   {}, {}, {.mask_filter_value = -FLT_MAX});
    x = x + network.linear(name + "attention.output.dense", attended, hidden, true);
    x = network.layer_norm(name + "attention.output.LayerNorm", x, epsilon);
    const ValueRef wide = activation(network.linear(name + "intermediate.dense", x, inner, true));
    x = x + network.linear(name + "output.dense", wide, hidden, true);
    x = network.layer_norm(name + "output.LayerNorm", x, epsilon);
  }
  network.builder().output("last_hidden_state", x);
  return network.builder().graph();
}

}  // namespace tensorgraft::models
