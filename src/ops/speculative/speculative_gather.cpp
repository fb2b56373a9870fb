// The speculative-decoding operators that pick hidden states and logits out of a model's packed outputs.

#include "ops/speculative/serving_op.h"

namespace tensorgraft {
namespace {

struct StateRun {
  int64_t begin;
  int64_t count;
};

/// Makes the first result from runs of hidden states, with zeros after them up to `least` rows.
void gather_state_runs(ServingBatch& b, const std::vector<StateRun>& runs, int64_t least = 0) {
  const BatchArray& states = b["hidden_states"];
  int64_t total = 0;
  for (const StateRun& run : runs) {
    states.expect_rows(run.begin, run.count);
    total += run.count;
  }
  const BatchArray out = b.result(0, {std::max(total, least), states.width});
  int64_t at = 0;
  for (const StateRun& run : runs) {
    b.copy_rows(states, run.begin, run.count, out, at);
    at += run.count;
  }
}

void eagle_get_hidden_states(ServingBatch& b) {
  const bool keeps_all = b.flag("keeps_all");
  const int64_t proposed = b.count("actual_draft_token_num");
  std::vector<StateRun> runs;
  int64_t start = 0;
  for (int64_t row = 0; row < b.live; ++row) {
    if (b.encoder[row] > 0) {
      start += runs.emplace_back(StateRun{start, b.encoder[row]}).count;
    } else if (keeps_all || b["base_model_seq_lens_encoder"][row] == 0) {
      const int64_t accepted = b.accept_num[row];
      const int64_t kept = keeps_all ? accepted : accepted > proposed ? 2 : 1;
      if (b.this_time[row] != 0) runs.push_back({start + accepted - kept, kept});
      start += b["base_model_seq_lens_this_time"].length(row);
    }
  }
  gather_state_runs(b, runs);
}

void eagle_get_self_hidden_states(ServingBatch& b) {
  std::vector<StateRun> runs;
  int64_t end = 0;
  for (int64_t row = 0; row < b.live; ++row) {
    const int64_t last = b["last_seq_lens_this_time"].length(row);
    const bool runs_now = b.this_time[row] > 0;
    // A row at step 1 was a prompt, which has one output.
    end += b.step[row] == 1 && (runs_now || last > 0) ? 1 : last;
    if (runs_now) runs.push_back({end - 1, 1});
  }
  gather_state_runs(b, runs);
}

void eagle_gather_hidden_states(ServingBatch& b) {
  std::vector<StateRun> runs;
  int64_t end = 0;
  for (int64_t row = 0; row < b.live; ++row) {
    if (b.this_time[row] > 0) runs.push_back({(end += b.this_time[row]) - 1, 1});
  }
  gather_state_runs(b, runs, b.live);
  b.result(1, {1})[0] = std::ssize(runs);
}

void rebuild_append_padding(ServingBatch& b) {
  const BatchArray& states = b["hidden_states"];
  const Ints rows = b.rows_of_packed_tokens();
  const BatchArray out = b.result(0, {std::ssize(rows), states.width});
  for (int64_t i = 0; i < out.rows; ++i) {
    const int64_t prompt = b.encoder[rows[i]];
    if (prompt == 0 && b.decoder[rows[i]] == 0) continue;
    const int64_t first = i + b["output_padding_offset"][i] - b["cum_offsets"][rows[i]];
    b.copy_rows(states, first + (prompt != 0 ? prompt - 1 : 0), 1, out, i);
  }
}

void speculate_get_logits(ServingBatch& b) {
  const BatchArray& out = b["draft_logits"];
  int64_t from = 0;
  int64_t to = 0;
  const auto note_offsets = [&](int64_t row) {
    if (row < b["cu_next_token_offset"].rows) b["cu_next_token_offset"][row] = from;
    if (row < b["cu_batch_token_offset"].rows) b["cu_batch_token_offset"][row] = to;
  };
  for (int64_t row = 0; row < b.live; ++row) {
    note_offsets(row);
    const bool is_prefill = b.encoder[row] > 0;
    const int64_t count = is_prefill ? 1 : b.this_time.length(row);
    b["next_token_num"][row] = count;
    b["batch_token_num"][row] = is_prefill ? 2 : count;
    if (is_prefill) b.copy_rows(b["first_token_logits"], row, 1, out, to++);
    b.copy_rows(b["logits"], from, count, out, to);
    from += count;
    to += count;
  }
  note_offsets(b.live);
}

void speculate_insert_first_token(ServingBatch& b) {
  const BatchArray& out = b["token_ids"];
  for (int64_t row = 0; row < b.live; ++row) {
    const int64_t from = b["cu_next_token_offset"][row];
    int64_t to = b["cu_batch_token_offset"][row];
    const bool is_prefill = b.encoder[row] != 0;
    if (is_prefill) out[to++] = b.accepted[row];
    const int64_t count = is_prefill ? 1 : b.this_time.length(row);
    for (int64_t i = 0; i < count; ++i) out[to + i] = b["next_tokens"][from + i];
  }
}

void gather_accepted_logits(ServingBatch& b) {
  const BatchArray& tokens = b["token_ids"];
  for (int64_t row = 0; row < b.live; ++row) {
    const int64_t to = b["cu_batch_token_offset"][row];
    const int64_t count = b.encoder[row] > 0 ? 1 : b.accept_num.length(row);
    b.copy_rows(b["logits"], b["cu_seqlens_q_output"][row], count, b["target_logits"], to);
    for (int64_t i = 0; tokens.is_given() && i < count; ++i) tokens[to + i] = b.accepted.at(row, i);
  }
}

}  // namespace

void add_speculative_gather(Registry& /*registry*/) {
  define_serving_op("eagle_get_hidden_states", 2,
                    "hidden_states seq_lens_this_time seq_lens_encoder accept_num "
                    "base_model_seq_lens_this_time base_model_seq_lens_encoder "
                    "; actual_draft_token_num keeps_all=0 -> out:float[kept,hidden]",
                    eagle_get_hidden_states);
  define_serving_op(
      "eagle_get_self_hidden_states", 2,
      "hidden_states last_seq_lens_this_time seq_lens_this_time step_idx -> out:float[kept,hidden]",
      eagle_get_self_hidden_states);
  define_serving_op("eagle_gather_hidden_states", 2,
                    "hidden_states seq_lens_this_time -> out:float[batch,hidden] output_token_num:int32[1]",
                    eagle_gather_hidden_states);
  define_serving_op("speculate_rebuild_append_padding", 2,
                    "hidden_states seq_lens_encoder seq_lens_decoder cum_offsets output_padding_offset "
                    "; max_seq_len -> out:float[tokens,hidden]",
                    rebuild_append_padding);
  define_serving_op("speculate_get_logits", 2,
                    "*draft_logits:float[drafted,vocabulary] *next_token_num *batch_token_num "
                    "*cu_next_token_offset *cu_batch_token_offset logits "
                    "first_token_logits:float[prompts,vocabulary] seq_lens_this_time seq_lens_encoder",
                    speculate_get_logits);
  define_serving_op("speculate_insert_first_token", 2,
                    "*token_ids accept_tokens next_tokens cu_next_token_offset cu_batch_token_offset "
                    "seq_lens_this_time seq_lens_encoder",
                    speculate_insert_first_token);
  const std::string logits =
      "*target_logits:float[kept,vocabulary] logits cu_batch_token_offset cu_seqlens_q_output "
      "seq_lens_this_time seq_lens_encoder accept_num";
  define_serving_op("speculate_get_target_logits", 2, logits, gather_accepted_logits);
  define_serving_op("speculate_get_accept_tokens_and_logits", 2, "*token_ids " + logits + " accept_tokens",
                    gather_accepted_logits);
}

}  // namespace tensorgraft
