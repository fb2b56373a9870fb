#pragma once

#include <optional>
#include <string>

#include "generate/batch_cache.h"

namespace tensorgraft {

/// Feeds a batch to a decoder. Each row gets the logits that it would get alone, with its prompt in one run
/// and then a token in each. Rows, proposals and masked gaps share a run only where that makes no difference.
class DecoderRun {
 public:
  DecoderRun(const Decoder& decoder, size_t rows)
      : decoder_(&decoder), cache_(decoder, rows), texts_(rows), choices_(rows) {}

  /// Adds each row's tokens to its cache. Returns the wanted logits, row after row, as float32.
  Tensor feed(const std::vector<RowFeed>& rows);

  int64_t length(size_t row) const { return cache_.length(row); }
  void roll_back(size_t row, int64_t length) { cache_.roll_back(row, length); }

 private:
  /// What the model chose by length at a row's last run of its own.
  struct Choices {
    std::optional<std::string> bytes;
    /// The same without the floats, which may drift from token to token.
    std::string switches;
    /// The row's length after that run. It may since have been rolled back.
    int64_t length = 0;
    /// False if the run before that chose otherwise, or a shared run since.
    bool are_steady = false;
  };

  std::string choices_in(const BatchCache::Result& result, size_t index, bool with_floats = true) const;
  bool may_share(size_t first_row, const std::vector<RowFeed>& rows) const;
  std::optional<Tensor> feed_together(size_t first_row, const std::vector<RowFeed>& rows);
  BatchCache::Result run_alone(size_t row, int64_t end);
  Tensor feed_alone(size_t row, int64_t end);

  const Decoder* decoder_;
  BatchCache cache_;
  /// The tokens in each row's cache, and then those that are being fed.
  std::vector<Tokens> texts_;
  std::vector<Choices> choices_;
  /// False once a switch has turned out to follow the size of the cache and not the length of the text.
  bool rereads_ = true;
};

}  // namespace tensorgraft
