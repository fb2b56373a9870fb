#pragma once

#include <string>
#include <vector>

#include "models/architectures.h"
#include "models/causal_text.h"
#include "models/network.h"

namespace tensorgraft::models {

/// What a decoder reads of its encoder's result.
struct Encoding {
  /// For each layer of the decoder, [batch, heads, source, size].
  std::vector<ValueRef> keys;
  std::vector<ValueRef> values;
  /// [batch, source], with 0 for padding; or not given.
  Argument mask{};

  /// Adds a layer's, which come as [batch, source, heads * size].
  void add_layer(const ValueRef& flat_keys, const ValueRef& flat_values, int64_t heads);

  /// A layer's attention to the source. The queries are [batch, tokens, heads * size].
  ValueRef attend(size_t layer, const ValueRef& queries, double scale) const;
};

/// A model with an encoder and a decoder.
class EncoderDecoder {
 public:
  virtual ~EncoderDecoder() = default;

  /// Both in one graph without a cache, or either alone as a Generator takes it.
  Graph build(const Source& source) const;

 protected:
  /// Adds the inputs, and the keys and values to `encoding`. Returns the last hidden state.
  virtual ValueRef encode(Network& network, Encoding& encoding) const = 0;
  /// Returns the logits.
  virtual ValueRef decode(Network& network, CausalText& text, const Encoding& encoding) const = 0;
};

}  // namespace tensorgraft::models
