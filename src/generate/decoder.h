#pragma once

#include <algorithm>
#include <map>
#include <mutex>
#include <span>

#include "generate/decoder_graph.h"
#include "tensorgraft/generate.h"

namespace tensorgraft {

/// A compiled decoder. Threads may share it: all that generating changes is in a DecoderRun.
class Decoder {
 public:
  Decoder(const Graph& graph, const GeneratorOptions& options);

  /// Whether the rows of a batch may differ in length.
  bool takes_ragged_rows() const {
    return layout.inputs.contains("attention_mask") && layout.inputs.contains("position_ids");
  }

  /// Whether masked entries between a row's tokens leave its logits as they are, among so many entries. A
  /// sliding window counts them, and only trying shows whether the model has one.
  bool ignores_gaps(int64_t entries) const;

  DecoderGraph layout;
  Session session;
  int64_t vocabulary_size = 0;

 private:
  mutable std::mutex mutex_;
  mutable std::map<int64_t, bool> ignores_gaps_;
};

/// A batch's key/value cache. Each row's entries start at 0, and the model sees at least as many as the
/// longest row has, with the rest of each row masked.
class DecoderRun {
 public:
  DecoderRun(const Decoder& decoder, size_t rows)
      : decoder_(&decoder), lengths_(rows), storage_(decoder.layout.cache.size()) {}

  struct Feed {
    std::span<const int64_t> tokens;  ///< May be empty.
    int64_t wanted = 0;               ///< For how many of the last tokens to return logits.
  };

  /// Adds each row's tokens to its cache. Returns the wanted logits, row after row, as float32.
  Tensor feed(const std::vector<Feed>& rows);
  /// The same, with `past` entries shown ahead of the new ones. No row may have more.
  Tensor feed_after(int64_t past, const std::vector<Feed>& rows);

  int64_t length(size_t row) const { return lengths_[row]; }
  /// Forgets all but the first `length` tokens of a row. Nothing is copied.
  void roll_back(size_t row, int64_t length) { lengths_[row] = std::min(lengths_[row], length); }

 private:
  void reserve(int64_t needed);
  Feeds feeds_for(const std::vector<Feed>& rows, int64_t past, int64_t width) const;
  void settle(size_t slot, const Outputs& outputs, const std::vector<Feed>& rows, int64_t past,
              int64_t width);

  const Decoder* decoder_;
  std::vector<int64_t> lengths_;
  std::vector<Tensor> storage_;
  int64_t capacity_ = 0;
};

}  // namespace tensorgraft
