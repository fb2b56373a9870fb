// The speculative-decoding operators that move the target model's state past the tokens that it accepted.

#include <algorithm>

#include "ops/speculative/serving_op.h"

namespace tensorgraft {
namespace {

/// A row that used all of its budget of proposals gets more, and any other less.
void adjust_draft_budget(const ServingBatch& b, int64_t row) {
  if (b.encoder[row] != 0 || b.this_time[row] <= 1) return;
  const BatchArray& budget = b["actual_draft_token_nums"];
  budget[row] = b.accept_num[row] - 1 == budget[row] ? std::min(budget[row] + 2, b.drafts.width - 1)
                                                     : std::max<int64_t>(budget[row] - 1, 1);
}

/// Counts the prompt, or a running row's accepted tokens, as being in the cache.
void extend_cached_length(const ServingBatch& b, int64_t row) {
  const bool decodes = !b.stopped[row] && b.encoder[row] == 0;
  if (const BatchArray& rollback = b["mask_rollback"]; rollback.is_given())
    rollback[row] = decodes ? b.this_time[row] - b.accept_num[row] : 0;
  b.decoder[row] += (decodes ? b.accept_num : b.encoder).length(row);
  b.encoder[row] = 0;
}

void carry_last_token(const ServingBatch& b, int64_t row) {
  if (const int64_t count = b.accept_num.length(row); count > 0)
    b.drafts[row] = b.accepted.at(row, count - 1);
}

void speculate_update(ServingBatch& b) {
  const bool has_rollback = b["mask_rollback"].is_given();
  int64_t stopped = 0;
  for (int64_t row = 0; row < b.live; ++row) {
    if (b.blocked[row]) continue;
    stopped += b.stopped[row];
    adjust_draft_budget(b, row);
    extend_cached_length(b, row);
    if (!b.stopped[row] || has_rollback || b.flag("feeds_stopped_rows")) carry_last_token(b, row);
    if (b.stopped[row] && !has_rollback) b.decoder[row] = 0;
  }
  b.note_stopped(stopped);
}

/// Copies the accepted tokens into a history, with the last at `end`.
void record_accepted(const ServingBatch& b, int64_t row, const BatchArray& history, int64_t end) {
  history.write(row, end + 1 - b.accept_num[row], b.accepted.tokens(row, 0, b.accept_num[row]));
}

void set_values_by_flags(ServingBatch& b) {
  for (int64_t row = 0; row < b.live; ++row) {
    if (b.stopped[row] || (b.encoder[row] == 0 && b.decoder[row] == 0) || b.step[row] < 0) continue;
    record_accepted(b, row, b.pre_ids, b.step[row]);
  }
}

void set_values_after_prompt(ServingBatch& b) {
  for (int64_t row = 0; row < b.live; ++row) {
    if (b.stopped[row]) {
      b.accept_num[row] = b.decoder[row] = 0;
    } else if ((b.encoder[row] != 0 || b.decoder[row] != 0) && b.step[row] > 0) {
      record_accepted(b, row, b["token_ids_all"], b["prompt_lens"][row] + b.step[row]);
    }
  }
}

void clear_accept_nums(ServingBatch& b) {
  for (int64_t row = 0; row < b.live; ++row) {
    if (b.decoder[row] == 0) b.accept_num[row] = 0;
  }
}

/// Takes a step for each accepted token, and stops the row at an end token or at its limit.
void step_through_accepted(const ServingBatch& b, int64_t row) {
  const int64_t count = b.accept_num.length(row);
  for (int64_t i = 0; i < count; ++i) {
    const bool is_end = b.is_end(b.accepted.at(row, i));
    if ((b.step[row] += 1) < b.limit[row] && !is_end) continue;
    if (!is_end) b.accepted.at(row, i) = b.ends[0];
    b.accept_num[row] = i + 1;
    b.stopped[row] = 1;
    return;
  }
  if (count > 0 && b.encoder[row] > 0 && b.flag("prefill_one_step_stop")) b.stopped[row] = 1;
}

void unified_update_model_status(ServingBatch& b) {
  const bool is_naive = b.flag("is_naive_mode");
  for (int64_t row = 0; row < b.live; ++row) {
    if (b.stopped[row] || b.blocked[row]) {
      b.stopped[row] = 1;
      b.decoder[row] = b.this_time[row] = b.accept_num[row] = 0;
      continue;
    }
    if (is_naive) b.accept_num[row] = 1;
    step_through_accepted(b, row);
    extend_cached_length(b, row);
    if (b.step[row] > 0) record_accepted(b, row, b["token_ids_all"], b["prompt_lens"][row] + b.step[row]);
    carry_last_token(b, row);
    if (is_naive) b.this_time[row] = !b.stopped[row];
  }
  b.note_whether_any_runs();
}

void naive_update_model_status(ServingBatch& b) {
  for (int64_t row = 0; row < b.live; ++row) {
    const bool runs = b.this_time[row] > 0;
    if (runs) b.accepted[row] = b["next_tokens"][b["cu_seqlens_q_output"][row + 1] - 1];
    b.accept_num[row] = b.this_time[row] = runs;
  }
}

}  // namespace

void add_speculative_update(Registry& /*registry*/) {
  const std::string state =
      "*seq_lens_encoder *seq_lens_decoder *not_need_stop *draft_tokens *actual_draft_token_nums "
      "accept_tokens accept_num stop_flags seq_lens_this_time is_block_step ";
  define_serving_op("speculate_update", 2, state + "*mask_rollback stop_nums?", speculate_update);
  define_serving_op("speculate_update_v3", 2, state + "stop_nums ; feeds_stopped_rows=0", speculate_update);
  define_serving_op("speculate_set_value_by_flags_and_idx", 2,
                    "*pre_ids accept_tokens accept_num stop_flags seq_lens_this_time seq_lens_encoder "
                    "seq_lens_decoder step_idx",
                    set_values_by_flags);
  define_serving_op("speculate_set_value_after_prompt", 2,
                    "*token_ids_all prompt_lens accept_tokens *accept_num stop_flags seq_lens_this_time "
                    "seq_lens_encoder *seq_lens_decoder step_idx",
                    set_values_after_prompt);
  define_serving_op("speculate_clear_accept_nums", 2, "*accept_num seq_lens_decoder", clear_accept_nums);
  define_serving_op("unified_update_model_status", 2,
                    "*seq_lens_encoder *seq_lens_decoder *not_need_stop *draft_tokens *accept_tokens "
                    "*accept_num *stop_flags *seq_lens_this_time is_block_step *mask_rollback *token_ids_all "
                    "prompt_lens *step_idx end_tokens max_dec_len ; is_naive_mode=0 prefill_one_step_stop=0",
                    unified_update_model_status);
  define_serving_op("naive_update_model_status", 2,
                    "*accept_tokens *accept_num *seq_lens_this_time next_tokens cu_seqlens_q_output",
                    naive_update_model_status);
}

}  // namespace tensorgraft
