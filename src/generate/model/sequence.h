#pragma once

#include <memory>
#include <optional>
#include <string>

#include "runtime/state/piece_store.h"
#include "tensorgraft/generate.h"

namespace tensorgraft {

/// What an encoder was given, and what the decoder needs of its result besides the keys and values.
struct Encoding {
  std::shared_ptr<const Feeds> inputs;
  Ints mask;      ///< For each entry of the source, whether it counts.
  Tensor hidden;  ///< Undefined unless the decoder reads it.
};

/// What a model chose by the length of a text, at that text's last run of its own.
struct Choices {
  std::optional<std::string> bytes;
  /// The same without the floats, which may drift from token to token.
  std::string switches;
  /// The text's length after that run. It may since have been rolled back.
  int64_t length = 0;
  /// False if the run before that chose otherwise, or a shared run since.
  bool are_steady = false;
  /// Whether some of the keys may have been made with other choices.
  bool have_changed = false;
};

/// A text that one Decoder has read, and its cache.
struct Sequence {
  int64_t length() const { return entries.length(); }
  /// Forgets all but the first tokens. Nothing is copied.
  void roll_back(int64_t kept) {
    entries.shorten(kept);
    tokens.resize(length());
  }

  Tokens tokens;  ///< Those that have entries, and then those that are being fed.
  CachedRow entries;
  std::shared_ptr<const Encoding> encoding;
  CachedRow source;  ///< The keys and values for cross-attention.
  Choices choices;
  /// Whether the prompt has turned out to need one run for all of it.
  bool reads_whole = false;
};

}  // namespace tensorgraft
