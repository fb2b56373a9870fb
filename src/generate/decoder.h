#pragma once

#include <map>
#include <mutex>

#include "generate/decoder_graph.h"
#include "session/stateful_session.h"
#include "tensorgraft/generate.h"

namespace tensorgraft {

/// A compiled decoder. Threads may share it: all that generating changes is in a DecoderRun.
class Decoder {
 public:
  Decoder(const Graph& graph, const GeneratorOptions& options);

  /// Whether a row's logits and new entries stay as they are with masked entries ahead of its tokens, and
  /// with padding after them if `is_padded`, among so many entries. A sliding window or ALiBi may count the
  /// masked ones, and only trying shows whether the model has such a thing.
  bool ignores_gaps(int64_t entries, bool is_padded) const;

  DecoderGraph layout;
  StatefulSession session;
  int64_t vocabulary_size = 0;

 private:
  mutable std::mutex mutex_;
  mutable std::map<std::pair<int64_t, bool>, bool> ignores_gaps_;
};

}  // namespace tensorgraft
