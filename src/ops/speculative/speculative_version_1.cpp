// The operators whose meaning changed in version 2 of the domain, as stored graphs of version 1 have them.
// Above all, the generated tokens here lie in pre_ids from index 0.

#include <algorithm>
#include <numeric>

#include "core/keyed_random.h"
#include "ops/speculative/proposals.h"
#include "ops/speculative/serving_op.h"

namespace tensorgraft {
namespace {

void draft_model_preprocess_1(ServingBatch& b) {
  const bool truncates = b.flag("truncate_first_token");
  for (int64_t row = 0; row < b.live; ++row) {
    b["base_model_draft_tokens"].clear(row, 1);
    if (b["base_model_stop_flags"][row] || b["batch_drop"][row]) {
      b.halt(row);
    } else if (b.encoder.length(row) > 0) {
      append_first_token(b, row, truncates);
    } else {
      const int64_t count = b.accept_num[row];
      if (b.stopped[row]) {
        b.decoder[row] = b["base_model_seq_lens_decoder"][row] - count + (truncates ? 0 : 1);
        b.step[row] = b["base_model_step_idx"][row] - count;
      } else {
        const int64_t undone = b["base_model_seq_lens_this_time"][row] - 2;
        b.decoder[row] -= undone;
        b.step[row] -= undone;
      }
      b.drafts.write(row, 0, b.accepted.tokens(row, 0, count));
      b.this_time[row] = count;
      b.stopped[row] = 0;
    }
  }
  b.note_whether_any_runs();
}

void draft_model_update_1(ServingBatch& b) {
  const int64_t slot = b.count("substep") + 1;
  for (int64_t row = 0; row < b.live; ++row) {
    int64_t token = kEmptySlot;
    if (!b.stopped[row]) {
      const int64_t prompt = b.encoder.length(row);
      const int64_t outputs = prompt > 0 ? 1 : b.this_time.length(row);
      token = b["inter_next_tokens"][b.packed_start(row) + outputs - 1];
      b.step[row] += outputs;
      b.decoder[row] += prompt > 0 ? prompt : outputs;
      b.encoder[row] = 0;
      b.stopped[row] = b.is_end(token) || b.step[row] >= b.limit[row];
      if (b.stopped[row] && !b.is_end(token)) token = b.ends[0];
      b.pre_ids.at(row, b.step[row] - 1) = token;
    }
    b.drafts[row] = b["base_model_draft_tokens"].at(row, slot) = token;
    b.this_time[row] = !b.stopped[row];
  }
  b.note_whether_any_runs();
}

void ngram_match_1(ServingBatch& b) {
  const int64_t most = std::min(b.positive("max_draft_tokens"), b.drafts.width - 1);
  int64_t spare = b.positive("token_budget");
  std::vector<NgramSearch> searches(b.live);
  for (int64_t row = 0; row < b.live; ++row) {
    if (b.encoder[row] > 0) {
      spare -= b.encoder[row];
    } else if (b.decoder[row] > 0) {
      --spare;
      searches[row].prompt = b.prompts.tokens(row, 0, b["input_ids_len"][row]);
      searches[row].history = searches[row].generated = b.pre_ids.tokens(row, 0, b.step[row]);
    }
  }
  find_continuations(b, searches, b.positive("max_ngram_size"), 1);
  for (int64_t row = 0; row < b.live; ++row) {
    if (b.encoder[row] > 0) continue;
    b.this_time[row] = b.decoder[row] > 0;
    if (b.decoder[row] <= 0 || b.limit[row] <= b.step[row]) continue;
    const TokenSpan found = searches[row].found;
    const int64_t room = b.limit[row] - b.step[row] - 1;
    const int64_t count = std::max<int64_t>(
        0, std::min<int64_t>({std::ssize(found), b["draft_token_num"][row], most, room, spare}));
    b.drafts.write(row, 1, found.first(count));
    b.this_time[row] += count;
    spare -= count;
  }
}

int64_t count_accepted_1(const ServingBatch& b, const CandidateTable& candidates, int64_t row) {
  if (b.encoder[row] > 0 || b.flag("benchmark_mode")) return 0;
  const int64_t count = std::ssize(b.drafts.tokens(row, 1, b.this_time[row] - 1));
  if (b.flag("accept_all_drafts")) return count;
  const int64_t start = b.packed_start(row);
  const int64_t window = b.count("verify_window");
  int64_t i = 0;
  while (i < count && candidates.lists(start + i, b.drafts.at(row, i + 1))) ++i;
  return i < count && window > 0 && candidates.passes_as_runner_up(row, start, i, window) ? i + 1 + window
                                                                                          : i;
}

void speculate_verify_1(ServingBatch& b) {
  const CandidateTable candidates(b);
  const auto seed = static_cast<uint64_t>(b.call.get_int("seed"));
  for (int64_t row = 0; row < b.live; ++row) {
    if (b.stopped[row] || b.blocked[row]) continue;
    const int64_t count = count_accepted_1(b, candidates, row);
    for (int64_t i = 0; i < count && !b.stopped[row]; ++i) accept_token(b, row, i, b.drafts.at(row, i + 1));
    if (b.stopped[row]) continue;
    const int64_t position = b.packed_start(row) + count;
    const auto scores = b.flag("enable_topp") ? candidates.scores(position) : std::span<const float>();
    double left =
        std::accumulate(scores.begin(), scores.end(), 0.0) *
        keyed_uniform({seed, static_cast<uint64_t>(row), static_cast<uint64_t>(b.step.length(row))});
    int64_t chosen = 0;
    while (chosen + 1 < std::ssize(scores) && left >= scores[chosen]) left -= scores[chosen++];
    accept_token(b, row, count, b["verify_tokens"].at(position, chosen));
  }
}

void speculate_update_1(ServingBatch& b) {
  const BatchArray& budget = b["actual_draft_token_nums"];
  int64_t stopped = 0;
  for (int64_t row = 0; row < b.live; ++row) {
    stopped += b.stopped[row];
    if (b.blocked[row]) continue;
    const int64_t count = b.accept_num.length(row);
    const int64_t prompt = b.encoder.length(row);
    if (prompt == 0 && b.this_time[row] > 1) {
      budget[row] = count == b.this_time[row] ? std::min(budget[row] + 2, b.drafts.width - 1)
                                              : std::max<int64_t>(budget[row] - 1, 1);
    }
    b.decoder[row] = b.stopped[row] ? 0 : b.decoder[row] + (prompt > 0 ? prompt : count);
    b.encoder[row] = 0;
    if (count > 0) b.drafts[row] = b.accepted.at(row, count - 1);
  }
  b.note_stopped(stopped);
}

void stop_at_sequences_1(ServingBatch& b) {
  for (int64_t row = 0; row < b.live; ++row) {
    if (b.stopped[row]) continue;
    const TokenSpan recent = b.accepted.tokens(row, 0, b.accept_num[row]);
    const TokenSpan history = b.pre_ids.tokens(row, 0, b.step[row] - b.accept_num[row]);
    const std::vector<TokenSpan> stops = stop_sequences_of(b, row);
    for (int64_t at = 0; at < std::ssize(recent) && !b.stopped[row]; ++at) {
      const auto matches = [&](TokenSpan stop) { return text_ends_in(history, recent.first(at), stop); };
      if (std::ranges::none_of(stops, matches)) continue;
      b.accepted.at(row, at) = b.ends[0];
      b.accept_num[row] = at + 1;
      b.stopped[row] = 1;
    }
  }
}

}  // namespace

void add_speculative_version_1(Registry& /*registry*/) {
  define_serving_op("draft_model_preprocess", 1,
                    "*draft_tokens *input_ids *stop_flags *seq_lens_this_time *seq_lens_encoder "
                    "*seq_lens_decoder *step_idx *not_need_stop batch_drop accept_tokens accept_num "
                    "base_model_seq_lens_this_time base_model_seq_lens_decoder base_model_step_idx "
                    "base_model_stop_flags *base_model_draft_tokens ; truncate_first_token=1",
                    draft_model_preprocess_1);
  define_serving_op("draft_model_update", 1,
                    "inter_next_tokens *draft_tokens *pre_ids *seq_lens_this_time *seq_lens_encoder "
                    "*seq_lens_decoder *step_idx output_cum_offsets *stop_flags *not_need_stop max_dec_len "
                    "end_ids *base_model_draft_tokens ; max_seq_len substep",
                    draft_model_update_1);
  define_serving_op("ngram_match", 1,
                    "input_ids input_ids_len pre_ids step_idx draft_token_num *draft_tokens "
                    "*seq_lens_this_time seq_lens_encoder seq_lens_decoder max_dec_len "
                    "; max_ngram_size max_draft_tokens token_budget=128",
                    ngram_match_1);
  define_serving_op("speculate_verify", 1,
                    "*accept_tokens *accept_num *step_idx *stop_flags seq_lens_encoder draft_tokens "
                    "seq_lens_this_time verify_tokens verify_scores max_dec_len end_tokens is_block_step "
                    "output_cum_offsets actual_candidate_len "
                    "; max_seq_len verify_window=0 enable_topp=0 benchmark_mode=0 accept_all_drafts=0 seed=0",
                    speculate_verify_1);
  define_serving_op("speculate_update", 1,
                    "*seq_lens_encoder *seq_lens_decoder *not_need_stop *draft_tokens "
                    "*actual_draft_token_nums accept_tokens accept_num stop_flags seq_lens_this_time "
                    "is_block_step stop_nums",
                    speculate_update_1);
  define_serving_op("speculate_set_stop_value_multi_seqs", 1,
                    "*accept_tokens *accept_num pre_ids step_idx *stop_flags stop_seqs stop_seqs_len end_ids",
                    stop_at_sequences_1);
}

}  // namespace tensorgraft
