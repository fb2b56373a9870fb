#pragma once

#include <list>

#include "generate/model/reader.h"

namespace tensorgraft {

/// Attention sums so many queries of one text in another order than it does fewer. A prompt is never left
/// with fewer to read, so its logits are the same however much of it was remembered.
inline constexpr int64_t kLeastPart = 16;

/// The texts that a decoder has read lately, and is reading, from which a new one takes what it can.
class Prefixes {
 public:
  /// `most_bytes` is GeneratorOptions' `cache_bytes`. The reader must outlive this.
  Prefixes(const Reader& reader, std::optional<int64_t> most_bytes);

  /// A sequence with as much of the prompt as has been read before, and these encoder's inputs if there are
  /// any. Null if those have not been seen.
  std::shared_ptr<Sequence> find(std::span<const int64_t> prompt, const Feeds* inputs);

  /// Offers a sequence that is being read to later prompts.
  void add(const std::shared_ptr<Sequence>& sequence);
  /// Takes over one that has ended.
  void remember(std::shared_ptr<Sequence> sequence);

  /// Forgets the least recent entries, until the cache is within its bound with room for these feeds.
  void make_room(const std::vector<Reader::Feed>& feeds);
  /// The same for the source of one more text.
  void make_room_for_source();
  /// Forgets what exceeds the bound. If the decoder `is_idle`, that memory is given back.
  void tidy(bool is_idle);

  int64_t used_bytes() const;
  /// Whether one text's entries can serve another.
  bool shares_tokens() const { return is_on_ && shares_tokens_; }

 private:
  void forget(int64_t entry_bytes, int64_t source_bytes, bool spares_latest);
  int64_t encoding_bytes() const;

  PieceStore* store_;
  PieceStore* source_store_;
  bool is_on_;
  bool shares_tokens_;
  bool keeps_latest_;
  int64_t latest_source_bytes_ = 0;
  /// The most recent first. Those that nothing else holds have ended.
  std::list<std::shared_ptr<Sequence>> recent_;
};

}  // namespace tensorgraft
