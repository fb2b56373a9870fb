#pragma once

#include "generate/model/decoder.h"

namespace tensorgraft {

/// Makes what a decoder's cross-attention reads.
class Encoder {
 public:
  /// The options have an encoder, and `decoder` was made from `target`. It must outlive this.
  Encoder(const Graph& target, Decoder& decoder, const GeneratorOptions& options);

  const std::vector<ValueInfo>& inputs() const { return session_.inputs(); }

  /// A copy of a request's inputs, with a mask if it left that out. Throws if they do not fit. Any thread may
  /// call it.
  std::shared_ptr<const Feeds> checked(const Feeds& given) const;

  /// A sequence with no tokens.
  Sequence encode(std::shared_ptr<const Feeds> inputs) const;

 private:
  Decoder* decoder_;
  Session session_;
  /// The part of a decoder that makes the keys and values, unless the encoder does.
  std::optional<Session> projection_;
  std::vector<std::string> source_names_;
  std::string hidden_name_;
};

}  // namespace tensorgraft
