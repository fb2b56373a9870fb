#include "ops/speculative/proposals.h"

#include <algorithm>

#include "core/threads/watch.h"

namespace tensorgraft {
namespace {

TokenSpan ngram_continuation(const NgramSearch& search, int64_t longest, int64_t shortest) {
  for (int64_t n = std::min<int64_t>(longest, std::ssize(search.generated)); n >= shortest; --n) {
    const TokenSpan ngram = search.generated.last(n);
    for (const TokenSpan text : {search.prompt, search.history}) {
      const auto match =
          std::search(text.begin(), text.end(), ngram.begin(), ngram.end(), paced(std::equal_to<>()));
      if (text.end() - match > n) return text.subspan(match - text.begin() + n);
    }
  }
  return {};
}

}  // namespace

void find_continuations(const ServingBatch& b, std::span<NgramSearch> searches, int64_t longest,
                        int64_t shortest) {
  const int64_t cost = b.prompts.width + b.pre_ids.width + 1;
  b.call.threads().for_ranges(std::ssize(searches), cost, [&](int64_t begin, int64_t end) {
    for (NgramSearch& search : searches.subspan(begin, end - begin))
      search.found = ngram_continuation(search, longest, shortest);
  });
}

CandidateTable::CandidateTable(const ServingBatch& b)
    : b_(b), tokens_(b["verify_tokens"]), lengths_(b["actual_candidate_len"]) {
  if (b["verify_scores"].is_given()) scores_ = b.floats("verify_scores");
}

TokenSpan CandidateTable::listed(int64_t position) const {
  return tokens_.tokens(position, 0, std::min(lengths_.length(position), tokens_.width));
}

std::span<const float> CandidateTable::scores(int64_t position) const {
  const size_t count = listed(position).size();
  return scores_.subspan(position * tokens_.width, count);
}

bool CandidateTable::lists(int64_t position, int64_t token) const {
  return std::ranges::count(listed(position), token) > 0;
}

bool CandidateTable::passes_as_runner_up(int64_t row, int64_t start, int64_t i, int64_t window) const {
  if (tokens_.width < 2 || tokens_.at(start + i, 1) != b_.drafts.at(row, i + 1)) return false;
  if (i + window >= b_.this_time[row] - 1) return false;
  for (int64_t j = i + 1; j <= i + window; ++j) {
    if (best(start + j) != b_.drafts.at(row, j + 1)) return false;
  }
  return true;
}

void accept_token(const ServingBatch& b, int64_t row, int64_t slot, int64_t token) {
  const bool is_full = (b.step[row] += 1) >= b.limit[row];
  b.accepted.at(row, slot) = is_full ? int64_t{b.ends[0]} : token;
  b.accept_num[row] = slot + 1;
  b.stopped[row] = is_full || b.is_end(token);
}

bool text_ends_in(TokenSpan history, TokenSpan recent, TokenSpan suffix) {
  pace(std::ssize(suffix));
  if (suffix.size() > history.size() + recent.size()) return false;
  const size_t late = std::min(suffix.size(), recent.size());
  const TokenSpan early = suffix.first(suffix.size() - late);
  return std::ranges::equal(suffix.last(late), recent.last(late)) &&
         std::ranges::equal(early, history.last(early.size()));
}

std::vector<TokenSpan> stop_sequences_of(const ServingBatch& b, int64_t row) {
  const BatchArray& sequences = b["stop_seqs"];
  const BatchArray& lengths = b["stop_seqs_len"];
  const Shape& shape = sequences.tensor.shape();
  const bool is_shared = shape.size() == 2;
  if ((!is_shared && (shape.size() != 3 || shape[0] < b.live)) ||
      lengths.rows != shape[0] * (is_shared ? 1 : shape[1])) {
    fail(
        "stop_seqs and stop_seqs_len must be [n,longest] and [n], or [batch,n,longest] and [batch,n], but "
        "are {} and {}",
        Type::of(sequences.tensor).text(), Type::of(lengths.tensor).text());
  }
  const int64_t count = shape[shape.size() - 2];
  const int64_t first = is_shared ? 0 : row * count;
  std::vector<TokenSpan> found;
  for (int64_t i = first; i < first + count; ++i) {
    const int64_t length = lengths[i];
    if (length > shape.back())
      fail("stop_seqs_len holds {}, but stop_seqs has room for {}", length, shape.back());
    if (length > 0) found.push_back(sequences.all().subspan(i * shape.back(), length));
  }
  return found;
}

void append_first_token(const ServingBatch& b, int64_t row, bool replaces_last) {
  b.this_time[row] = b.encoder[row] + (replaces_last ? 0 : 1);
  b.prompts.at(row, b.this_time[row] - 1) = b.accepted[row];
  b.stopped[row] = 0;
}

}  // namespace tensorgraft
