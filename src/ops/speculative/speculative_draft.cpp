// The speculative-decoding operators that keep the state of a draft model.

#include <algorithm>

#include "ops/speculative/proposals.h"
#include "ops/speculative/serving_op.h"

namespace tensorgraft {
namespace {

void draft_model_postprocess(ServingBatch& b) {
  Ints counts(b.live);
  b.call.threads().for_ranges(b.live, b.drafts.width + 1, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      if (b.stopped[row]) continue;
      counts[row] = b.encoder[row] != 0
                        ? int64_t{b.this_time[row]}
                        : b.drafts.width - std::ranges::count(b.drafts.tokens(row), kEmptySlot);
    }
  });
  for (int64_t row = 0; row < b.live; ++row) b.this_time[row] = counts[row];
}

/// Has a decoding row read the tokens that the target accepted, and records them in its history.
void feed_accepted_tokens(const ServingBatch& b, int64_t row) {
  const TokenSpan accepted = b.accepted.tokens(row, 0, b.accept_num[row]);
  b.drafts.write(row, 0, accepted);
  b.pre_ids.write(row, b["base_model_step_idx"][row] - std::ssize(accepted), accepted);
  b.this_time[row] = std::ssize(accepted);
  b.stopped[row] = 0;
}

/// Takes a decoding row back to before the proposals that the target has now judged.
void rewind_draft_row(const ServingBatch& b, int64_t row) {
  if (b.stopped[row]) {
    const int64_t judged = b["base_model_seq_lens_this_time"][row];
    b.decoder[row] = b["base_model_seq_lens_decoder"][row] - judged;
    b.step[row] = b["base_model_step_idx"][row] - judged;
    return;
  }
  const int64_t usual = b.count("num_model_step") - 1;
  int64_t undone = usual;
  if (const BatchArray& recomputed = b["recompute_token_num"]; recomputed.is_given()) {
    undone = recomputed[row];
    b["mask_rollback"][row] += undone;
    recomputed[row] = usual;
  }
  b.decoder[row] -= undone;
  b.step[row] -= undone;
}

void draft_model_preprocess(ServingBatch& b) {
  const bool truncates = b.flag("truncate_first_token");
  const bool resumes = b.flag("kvcache_scheduler_v1");
  for (int64_t row = 0; row < b.live; ++row) {
    if (b.flag("splitwise_prefill")) {
      b.encoder[row] > 0 ? append_first_token(b, row, truncates) : b.halt(row);
      continue;
    }
    b["base_model_draft_tokens"].clear(row, 1);
    const bool base_stopped = b["base_model_stop_flags"][row];
    const bool base_blocked = b["base_model_is_block_step"][row];
    if (base_stopped && base_blocked) (resumes ? b.blocked : b["batch_drop"])[row] = 1;
    if (base_stopped || b["batch_drop"][row]) {
      b.halt(row);
    } else if (b.encoder[row] > 0) {
      b.pre_ids[row] = b.accepted[row];
      append_first_token(b, row, truncates);
    } else {
      if (resumes && !base_blocked) b.blocked[row] = 0;
      rewind_draft_row(b, row);
      feed_accepted_tokens(b, row);
    }
  }
  b.note_whether_any_runs();
}

void draft_model_preprocess_within_limit(ServingBatch& b) {
  const int64_t substeps = b.count("num_model_step");
  for (int64_t row = 0; row < b.live; ++row) {
    b["base_model_draft_tokens"].clear(row, 1);
    const int64_t base_step = b["base_model_step_idx"][row];
    const bool is_full = !b.flag("splitwise_prefill") && base_step + substeps >= b.limit[row];
    if (b["base_model_stop_flags"][row] || is_full) {
      b.halt(row);
      b.step[row] = 0;
    } else if (b.encoder[row] > 0) {
      b.pre_ids[row] = b.accepted[row];
      append_first_token(b, row, /*replaces_last=*/true);
      b.step[row] = base_step - 1;
    } else {
      b.decoder[row] = b["base_model_seq_lens_decoder"][row] - b.accept_num[row];
      b.step[row] = base_step - b.accept_num[row];
      feed_accepted_tokens(b, row);
    }
  }
  b.note_whether_any_runs();
}

/// For a draft model that keeps its accepted proposals, and so reads one token, or two if all passed.
void feed_last_tokens(const ServingBatch& b, int64_t row) {
  const int64_t proposed = b.count("max_draft_token");
  const int64_t count = b.accept_num[row];
  if (count > proposed) {
    b.drafts.at(row, 1) = b.accepted.at(row, proposed);
    b.this_time[row] = 2;
    return;
  }
  if (b.stopped[row]) {
    b.decoder[row] = b["base_model_seq_lens_decoder"][row];
    b.step[row] = b["base_model_step_idx"][row];
  } else {
    b.decoder[row] -= proposed - count;
    b.step[row] -= proposed - count;
  }
  b.drafts[row] = b.accepted.at(row, count - 1);
  b.this_time[row] = 1;
  b.stopped[row] = 0;
}

void draft_model_preprocess_from_records(ServingBatch& b) {
  const BatchArray& prompt_record = b["seq_lens_encoder_record"];
  const bool only_prefills = b.flag("splitwise_prefill");
  bool any_runs = false;
  for (int64_t row = 0; row < b.live; ++row) {
    const int64_t base_step = b["base_model_step_idx"][row];
    const bool starts = base_step == 1 && prompt_record[row] > 0;
    if (!only_prefills) {
      b["base_model_draft_tokens"].clear(row, 1);
      if (b["base_model_stop_flags"][row] && b["base_model_is_block_step"][row]) b["batch_drop"][row] = 1;
    }
    if (only_prefills ? !starts : b["base_model_stop_flags"][row] || b["batch_drop"][row]) {
      b.halt(row);
      continue;
    }
    any_runs = any_runs || base_step != 0;
    if (base_step == 0) {
      b.this_time[row] = 0;
    } else if (starts) {
      b.encoder[row] = prompt_record[row];
      prompt_record[row] = kEmptySlot;
      if (!only_prefills) {
        b.decoder[row] = b["seq_lens_decoder_record"][row];
        b["seq_lens_decoder_record"][row] = 0;
      }
      append_first_token(b, row, b.flag("truncate_first_token"));
    } else {
      feed_last_tokens(b, row);
    }
  }
  b["not_need_stop"][0] = any_runs;
}

/// Moves a running row past what it has just read, and returns its newest token.
int64_t advance_draft_row(const ServingBatch& b, int64_t row) {
  const BatchArray& next = b["inter_next_tokens"];
  const int64_t start = b.packed_start(row);
  if (b.decoder[row] <= 0 || b.encoder[row] > 0) {
    b.decoder[row] += b.encoder[row];
    b.encoder[row] = 0;
    b.step[row] += 1;
    return b.pre_ids.at(row, 1) = next[start];
  }
  const int64_t count = b.this_time.length(row);
  for (int64_t i = b.flag("records_all") ? 0 : count - 1; i < count; ++i)
    b.pre_ids.at(row, b.step[row] + 1 + i) = next[start + i];
  b.decoder[row] += count;
  b.step[row] += count;
  return next[start + count - 1];
}

void draft_model_update(ServingBatch& b) {
  const int64_t slot = b.count("substep") + 1;
  const BatchArray& base_drafts = b["base_model_draft_tokens"];
  for (int64_t row = 0; row < b.live; ++row) {
    const int64_t token = b.stopped[row] ? kEmptySlot : advance_draft_row(b, row);
    b.drafts[row] = base_drafts.at(row, slot) = token;
    if (b.stopped[row] || b.is_end(token) || b.flag("stops_all")) {
      b.stopped[row] = 1;
    } else if (b.step[row] >= b.limit[row]) {
      b.stopped[row] = 1;
      base_drafts.at(row, slot) = b.ends[0];
      // A prompt is mostly longer than the row of drafts.
      const int64_t last = b.this_time[row] - 1;
      if (last >= 0 && last < b.drafts.width) b.drafts.at(row, last) = b.ends[0];
    }
    b.this_time[row] = !b.stopped[row];
    if (b.stopped[row]) b.encoder[row] = 0;
  }
  b.note_whether_any_runs();
}

void draft_model_set_value_by_flags(ServingBatch& b) {
  for (int64_t row = 0; row < b.live; ++row) {
    if (b.stopped[row]) continue;
    const int64_t step = b.step[row];
    const int64_t count = step > 1 ? int64_t{b.this_time[row]} : 1;
    if (step > 0) b.pre_ids.write(row, step + 1 - count, b.drafts.tokens(row, 0, count));
    b.this_time[row] = 1;
  }
}

}  // namespace

void add_speculative_draft(Registry& /*registry*/) {
  const std::string state =
      "*draft_tokens *input_ids *stop_flags *seq_lens_this_time *seq_lens_encoder *seq_lens_decoder "
      "*step_idx *not_need_stop ";
  const std::string scheduled = state + "*is_block_step *batch_drop *pre_ids ";
  const std::string target =
      "accept_tokens accept_num base_model_seq_lens_this_time base_model_seq_lens_decoder "
      "base_model_step_idx base_model_stop_flags base_model_is_block_step *base_model_draft_tokens "
      "; num_model_step truncate_first_token=1 splitwise_prefill=0 kvcache_scheduler_v1=0";
  define_serving_op("draft_model_preprocess", 2, scheduled + target, draft_model_preprocess);
  define_serving_op("draft_model_preprocess_with_rollback", 2,
                    scheduled + "*mask_rollback *recompute_token_num " + target, draft_model_preprocess);
  define_serving_op("draft_model_preprocess_within_limit", 2,
                    state +
                        "*pre_ids accept_tokens accept_num base_model_seq_lens_decoder base_model_step_idx "
                        "base_model_stop_flags max_dec_len *base_model_draft_tokens "
                        "; num_model_step splitwise_prefill=0",
                    draft_model_preprocess_within_limit);
  define_serving_op("draft_model_preprocess_from_records", 2,
                    state +
                        "*seq_lens_encoder_record *seq_lens_decoder_record *batch_drop accept_tokens "
                        "accept_num base_model_seq_lens_decoder base_model_step_idx base_model_stop_flags "
                        "base_model_is_block_step *base_model_draft_tokens "
                        "; max_draft_token truncate_first_token=1 splitwise_prefill=0",
                    draft_model_preprocess_from_records);
  define_serving_op("draft_model_update", 2,
                    "inter_next_tokens *draft_tokens *pre_ids *seq_lens_this_time *seq_lens_encoder "
                    "*seq_lens_decoder *step_idx output_cum_offsets *stop_flags *not_need_stop max_dec_len "
                    "end_ids *base_model_draft_tokens ; max_seq_len substep records_all=1 stops_all=0",
                    draft_model_update);
  define_serving_op("draft_model_set_value_by_flags", 2,
                    "draft_tokens *pre_ids stop_flags *seq_lens_this_time step_idx",
                    draft_model_set_value_by_flags);
  define_serving_op("draft_model_postprocess", 1,
                    "draft_tokens *seq_lens_this_time seq_lens_encoder stop_flags", draft_model_postprocess);
}

}  // namespace tensorgraft
