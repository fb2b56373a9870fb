#pragma once

#include <memory>

#include "generate/tokens/logit_rules.h"
#include "generate/tokens/sampling.h"

namespace tensorgraft {

/// Tokens that may come next, for the target to check.
struct Proposals {
  Tokens tokens;
  /// What each was drawn from. Empty if they were certain, as an n-gram's are.
  std::vector<Distribution> drawn_from;
};

/// What followed the first occurrence of the longest run of up to `size` latest tokens: at most `most`
/// tokens.
Tokens ngram_proposals(const Tokens& text, int64_t size, int64_t most);

/// Picks the tokens of one request. Each random number depends only on the seed, the request's key and
/// what it is for, so neither other requests nor a step that is done again can change the text.
class Chooser {
 public:
  /// The request may have `limit` new tokens.
  Chooser(std::shared_ptr<const GenerateOptions> options, int64_t limit, uint64_t key)
      : options_(std::move(options)), limit_(limit), key_(key) {}

  const GenerateOptions& options() const { return *options_; }
  int64_t limit() const { return limit_; }

  /// Adds a proposal, from a draft model's logits for the token after `text` and the earlier ones. Returns
  /// whether another could follow it.
  bool propose(std::span<const float> logits, Text text, Proposals& proposals) const;

  /// `logits` has a row for the token after `text`, and one after each proposal. Returns the proposals that
  /// are accepted, and one token more unless they end the text.
  Update choose(std::span<const float> logits, Text text, const Proposals& proposals) const;

 private:
  enum class Use : uint64_t { kProposing, kAccepting, kDrawing };

  double uniform(Use use, const Text& text) const;
  int64_t pick(std::span<const float> logits, const Text& text, const Proposals& proposals,
               size_t index) const;

  std::shared_ptr<const GenerateOptions> options_;
  int64_t limit_;
  uint64_t key_;
};

}  // namespace tensorgraft
