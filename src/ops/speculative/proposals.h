#pragma once

// What the versions of the operators that find and judge proposals have in common.

#include "ops/speculative/serving_batch.h"

namespace tensorgraft {

/// One row's search for a continuation of the last tokens of `generated`, in `prompt` and then in `history`.
struct NgramSearch {
  TokenSpan prompt;
  TokenSpan history;
  TokenSpan generated;
  /// What follows the leftmost place where the longest possible end of `generated` occurs.
  TokenSpan found;
};

/// Tries ends of `longest` down to `shortest` tokens, for all the rows at once.
void find_continuations(const ServingBatch& b, std::span<NgramSearch> searches, int64_t longest,
                        int64_t shortest);

/// The target model's choices at each position of its packed output.
class CandidateTable {
 public:
  explicit CandidateTable(const ServingBatch& b);

  int64_t best(int64_t position) const { return tokens_[position]; }
  TokenSpan listed(int64_t position) const;
  std::span<const float> scores(int64_t position) const;
  bool lists(int64_t position, int64_t token) const;

  /// Whether proposal `i` of a row that starts at `start` is the second candidate, and the `window` proposals
  /// after it are all first candidates.
  bool passes_as_runner_up(int64_t row, int64_t start, int64_t i, int64_t window) const;

 private:
  const ServingBatch& b_;
  const BatchArray& tokens_;
  const BatchArray& lengths_;
  std::span<const float> scores_;
};

/// Adds a token to a row's accepted ones at that slot and takes a step. An end token stops the row; so does
/// the limit, which writes the first end token instead.
void accept_token(const ServingBatch& b, int64_t row, int64_t slot, int64_t token);

/// Whether `history` followed by `recent` ends in `suffix`.
bool text_ends_in(TokenSpan history, TokenSpan recent, TokenSpan suffix);

/// A row's stop sequences, from stop_seqs [n, longest], which all rows share, or [batch, n, longest].
std::vector<TokenSpan> stop_sequences_of(const ServingBatch& b, int64_t row);

/// Has a prefill row read the target's first token at the end of its prompt.
void append_first_token(const ServingBatch& b, int64_t row, bool replaces_last);

}  // namespace tensorgraft
