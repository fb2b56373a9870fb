#pragma once

#include <span>

#include "generate/decoder.h"

namespace tensorgraft {

struct RowFeed {
  std::span<const int64_t> tokens;  ///< May be empty.
  int64_t wanted = 0;               ///< For how many of the last tokens to return logits.
};

/// A batch's key/value cache, and single runs of the model on it. Each row's entries start at 0.
class BatchCache {
 public:
  BatchCache(const Decoder& decoder, size_t rows);

  /// One run on neighbouring rows. The model sees `past` entries of each, masked beyond the row's own, and
  /// then its tokens padded to `width`.
  struct Request {
    size_t first_row = 0;
    std::vector<RowFeed> rows;
    int64_t past = 0;
    int64_t width = 0;
  };

  struct Result {
    Request request;
    Outputs outputs;
    Tensor logits;  ///< The wanted ones, row after row, as float32.
  };

  /// Leaves each row's entries as they are.
  Result run(Request request);
  /// Adds the tokens of the latest run to their rows.
  void keep(const Result& result);

  int64_t length(size_t row) const { return states_[0].length(static_cast<int64_t>(row)); }
  /// Forgets all but the first `length` tokens of a row. Nothing is copied.
  void roll_back(size_t row, int64_t length);
  /// A copy of the keys and values of a row's last token.
  std::vector<Tensor> last_entries(size_t row) const;

 private:
  Feeds feeds_for(const Request& request) const;

  const Decoder* decoder_;
  std::vector<State> states_;  ///< For each of the decoder's CacheSlots.
};

}  // namespace tensorgraft
