#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tensorgraft/ops.h"

namespace tensorgraft::models {

/// Queries, keys and values, each [batch, tokens, heads * size].
struct Projections {
  ValueRef queries;
  ValueRef keys;
  ValueRef values;
};

struct AttentionSettings {
  int64_t heads;
  int64_t key_heads;
  double scale;
  double softcap = 0;
  int64_t window = 0;  ///< The most keys that a query sees, with its own; 0 for all.
  Argument bias{};     ///< [batch or 1, heads, tokens, keys], added to the scores.
};

/// The tokens that a decoder reads, their positions, and the attention of each to those before it.
class CausalText {
 public:
  /// With the inputs input_ids and attention_mask, and a KV cache whose names for layer N are
  /// past_key_values.N.`part`key and the like.
  static CausalText with_cache(const Builder& builder, std::string part = "");
  /// With the input decoder_input_ids alone. Its attention has no window.
  static CausalText whole(const Builder& builder);

  const ValueRef& tokens() const { return tokens_; }
  /// [batch or 1, tokens]
  ValueRef positions() const;
  /// [keys]
  ValueRef key_positions() const;
  /// [batch, 1]: the tokens of each row, with its past. Only with a cache.
  const ValueRef& lengths() const { return cache_->lengths; }

  /// Call it once for each layer, in order.
  ValueRef attend(const Projections& x, const AttentionSettings& settings);

  /// Adds the outputs.
  void finish(const ValueRef& logits) const;

 private:
  struct Cache {
    std::string part;
    ValueRef lengths;
    ValueRef total;
    /// The two as GroupQueryAttention takes them.
    ValueRef last_keys;
    ValueRef narrow_total;
  };
  struct Present {
    std::string name;
    ValueRef value;
    std::vector<Dimension> shape;
  };

  CausalText(Builder builder, ValueRef tokens) : builder_(std::move(builder)), tokens_(std::move(tokens)) {}

  Builder builder_;
  ValueRef tokens_;
  std::optional<Cache> cache_;
  std::vector<Present> presents_;
};

/// 0, 1, 2... along the second axis of `x`.
ValueRef count_tokens(const ValueRef& x);

}  // namespace tensorgraft::models
