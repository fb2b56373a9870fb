// The speculative-decoding operators that propose what followed the latest tokens earlier in the text.

#include <algorithm>

#include "ops/speculative/proposals.h"
#include "ops/speculative/serving_op.h"

namespace tensorgraft {
namespace {

/// The history that is searched ends before the newest token.
NgramSearch ngram_search_of(const ServingBatch& b, int64_t row) {
  return {.prompt = b.prompts.tokens(row, 0, b["input_ids_len"][row]),
          .history = b.pre_ids.tokens(row, 0, b.step[row]),
          .generated = b.pre_ids.tokens(row, 1, b.step[row]),
          .found = {}};
}

/// Adds up to `most` proposals after a row's tokens. Of the budget, `used` is taken without them.
void add_ngram_proposals(const ServingBatch& b, int64_t row, TokenSpan found, int64_t most, int64_t used) {
  const int64_t spare = b.positive("token_budget") - used;
  if (spare <= 1 || b.limit[row] <= b.step[row]) return;
  const int64_t count = std::min<int64_t>(
      {std::ssize(found), most, spare, b.limit[row] - b.step[row] - 1, b.drafts.width - b.this_time[row]});
  if (count <= 0) return;
  b.drafts.write(row, b.this_time[row], found.first(count));
  b.this_time[row] += count;
}

void ngram_match(ServingBatch& b) {
  std::vector<NgramSearch> searches(b.live);
  int64_t waiting = 0;
  for (int64_t row = 0; row < b.live; ++row) {
    if (b.encoder[row] > 0 || b.decoder[row] > 0) ++waiting;
    if (b.encoder[row] <= 0 && b.decoder[row] > 0) searches[row] = ngram_search_of(b, row);
  }
  find_continuations(b, searches, b.positive("max_ngram_size"), 1);
  int64_t earlier = 0;
  for (int64_t row = 0; row < b.live; ++row) {
    if (b.encoder[row] <= 0) b.this_time[row] = b.decoder[row] > 0;
    if (b.encoder[row] <= 0 && b.decoder[row] > 0)
      add_ngram_proposals(b, row, searches[row].found, b["draft_token_num"][row], earlier + waiting--);
    earlier += b.this_time[row];
  }
}

void hybrid_mtp_ngram(ServingBatch& b) {
  const int64_t slots = b.count("max_draft_tokens") + 1;
  const auto has_room = [&](int64_t row) {
    return b.this_time.length(row) > 0 && b.this_time[row] < slots && b.limit[row] > b.step[row] + 1;
  };
  std::vector<NgramSearch> searches(b.live);
  int64_t waiting = 0;
  for (int64_t row = 0; row < b.live; ++row) {
    if (b.decoder[row] > 0) ++waiting;
    if (has_room(row)) searches[row] = ngram_search_of(b, row);
  }
  find_continuations(b, searches, b.positive("max_ngram_size"), b.positive("min_ngram_size"));
  int64_t earlier = 0;
  for (int64_t row = 0; row < b.live; ++row) {
    const int64_t own = b.this_time[row];
    if (has_room(row))
      add_ngram_proposals(b, row, searches[row].found, slots - own, earlier + own + --waiting);
    earlier += b.this_time[row];
  }
}

}  // namespace

void add_speculative_ngram(Registry& /*registry*/) {
  define_serving_op("ngram_match", 2,
                    "input_ids input_ids_len pre_ids step_idx draft_token_num *draft_tokens "
                    "*seq_lens_this_time seq_lens_encoder seq_lens_decoder max_dec_len "
                    "; max_ngram_size token_budget=128",
                    ngram_match);
  define_serving_op("hybrid_mtp_ngram", 2,
                    "input_ids input_ids_len pre_ids step_idx *draft_tokens *seq_lens_this_time "
                    "seq_lens_decoder max_dec_len "
                    "; max_ngram_size min_ngram_size max_draft_tokens token_budget=1024",
                    hybrid_mtp_ngram);
}

}  // namespace tensorgraft
