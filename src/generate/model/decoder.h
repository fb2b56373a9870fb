#pragma once

#include <span>

#include "generate/graph/decoder_graph.h"
#include "generate/model/sequence.h"
#include "session/stateful_session.h"

namespace tensorgraft {

/// Tokens that continue a Sequence.
struct RowFeed {
  Sequence* sequence;
  std::span<const int64_t> tokens;
  int64_t wanted = 1;  ///< For how many of the last tokens to return logits; at least one.
};

/// A compiled decoder with its cache, and single runs of it. It is for one thread at a time, and must outlive
/// its Sequences.
class Decoder {
 public:
  /// `keeps_branches` is as for `prepare_decoder`.
  Decoder(std::shared_ptr<Model> model, const GeneratorOptions& options, bool keeps_branches);

  /// The model sees `past` entries in each row. Packed, each token is a row of its own. Otherwise the feeds
  /// have equally many tokens, and what lies between a sequence's end and `past` is masked.
  struct Run {
    std::vector<RowFeed> feeds;
    int64_t past = 0;
    bool is_packed = false;
  };

  struct Result {
    Outputs outputs;
    Tensor logits;  ///< The wanted ones, feed after feed, as float32.
  };

  /// The sequences then hold the new entries, but keep their lengths.
  Result run(const Run& run);
  /// The same for one feed with no gap, which it adds to the sequence's length.
  Result extend(const RowFeed& feed);

  /// An empty sequence. For a decoder that reads an encoder's results, they are zeros.
  Sequence trial_sequence();

  DecoderLayout layout;
  StatefulSession session;
  int64_t vocabulary_size = 0;

 private:
  void add_sources(const std::vector<const Sequence*>& rows, Feeds& feeds) const;
  void offer(Feeds& feeds, const char* name, const Tensor& tensor) const;
};

}  // namespace tensorgraft
