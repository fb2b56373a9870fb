// The speculative-decoding operators that lay the rows' tokens end to end, and say where each row lies.

#include <algorithm>

#include "ops/speculative/serving_op.h"

namespace tensorgraft {
namespace {

/// How many of a row's positions have logits: in a prompt only the last does.
int64_t scored_positions(const ServingBatch& b, int64_t row) {
  const int64_t count = b.this_time[row];
  return count != 0 && b.encoder[row] != 0 ? 1 : count;
}

void get_seq_lens_output(ServingBatch& b) {
  const BatchArray lengths = b.result(0, {b.live});
  for (int64_t row = 0; row < b.live; ++row) lengths[row] = scored_positions(b, row);
}

/// Checks token_num before anything of that size is made.
int64_t packed_token_count(const ServingBatch& b, int64_t longest) {
  const int64_t count = b["token_num"].length(0);
  if (count > b.live * longest)
    fail("token_num is {}, but {} rows of at most {} tokens cannot have so many", count, b.live, longest);
  return count;
}

/// The padding that comes before a row, where cum_offsets counts the row's own too.
int64_t padding_before(const ServingBatch& b, int64_t row) {
  return row > 0 ? b["cum_offsets"].length(row - 1) : 0;
}

void get_output_padding_offset(ServingBatch& b) {
  const int64_t longest = b.positive("max_seq_len");
  const BatchArray offsets = b.result(0, {packed_token_count(b, longest)});
  const BatchArray row_offsets = b.result(1, {b.live});
  for (int64_t row = 0; row < b.live; ++row) {
    const int64_t padding = row_offsets[row] = padding_before(b, row);
    const int64_t count = b["seq_lens_output"].length(row);
    for (int64_t i = 0; i < count; ++i) offsets[row * longest - padding + i] = padding;
  }
}

void get_padding_offset(ServingBatch& b) {
  const int64_t longest = b.prompts.width;
  const int64_t total = packed_token_count(b, longest);
  const BatchArray tokens = b.result(0, {total});
  const BatchArray row_offsets = b.result(1, {b.live});
  const BatchArray offsets = b.result(2, {total});
  const BatchArray rows = b.result(3, {total});
  const BatchArray starts = b.result(4, {b.live + 1});
  for (int64_t row = 0; row < b.live; ++row) {
    const int64_t padding = row_offsets[row] = padding_before(b, row);
    const int64_t start = row * longest - padding;
    starts[row + 1] = (row + 1) * longest - b["cum_offsets"][row];
    const BatchArray& source = b.encoder[row] > 0 ? b.prompts : b.drafts;
    const int64_t count = std::ssize(b.prompts.tokens(row, 0, b.this_time[row]));
    // FastDeploy's callers may give lengths that the offsets, the drafts or token_num have no room for.
    for (int64_t i = 0; i < std::min(count, total - start); ++i) {
      tokens[start + i] = i < source.width ? int64_t{source.at(row, i)} : kEmptySlot;
      offsets[start + i] = padding;
      rows[start + i] = row;
    }
  }
}

void speculate_pre_process(ServingBatch& b) {
  std::vector<TokenSpan> inputs;
  int64_t total = 0;
  for (int64_t row = 0; row < b.live; ++row) {
    const BatchArray& source = b.encoder[row] > 0 || b.drafts.width == 0 ? b.prompts : b.drafts;
    total += std::ssize(inputs.emplace_back(source.tokens(row, 0, b.this_time[row])));
  }
  const BatchArray tokens = b.result(0, {total});
  const BatchArray rows = b.result(1, {total});
  const BatchArray starts = b.result(2, {b.live + 1});
  const BatchArray output_starts = b.result(3, {b.live + 1});
  const BatchArray output_rows = b.result(4, {b.live * std::max<int64_t>(b.drafts.width, 1)});
  int64_t in = 0;
  int64_t out = 0;
  for (int64_t row = 0; row < b.live; ++row) {
    for (const int64_t token : inputs[row]) {
      tokens[in] = token;
      rows[in++] = row;
    }
    for (int64_t i = scored_positions(b, row); i > 0; --i) output_rows[out++] = row;
    starts[row + 1] = in;
    output_starts[row + 1] = out;
  }
  b.result(5, {1})[0] = out;
  while (out < output_rows.rows) output_rows[out++] = kEmptySlot;
}

}  // namespace

void add_speculative_packing(Registry& /*registry*/) {
  define_serving_op("speculate_get_seq_lens_output", 2,
                    "seq_lens_this_time seq_lens_encoder -> seq_lens_output", get_seq_lens_output);
  define_serving_op("speculate_get_output_padding_offset", 2,
                    "seq_lens_output cum_offsets token_num ; max_seq_len "
                    "-> output_padding_offset output_cum_offsets",
                    get_output_padding_offset);
  define_serving_op(
      "speculate_get_padding_offset", 2,
      "input_ids draft_tokens cum_offsets token_num seq_lens_this_time seq_lens_encoder "
      "-> x_remove_padding:int64[tokens] cum_offsets_out:int32[batch] padding_offset:int32[tokens] "
      "batch_id_per_token:int32[tokens] cu_seqlens:int32[batch+1]",
      get_padding_offset);
  define_serving_op(
      "speculate_pre_process", 2,
      "input_ids seq_lens_this_time draft_tokens seq_lens_encoder "
      "-> x_remove_padding:int64[tokens] batch_id_per_token:int32[tokens] cu_seqlens:int32[batch+1] "
      "cu_seqlens_q_output:int32[batch+1] batch_id_per_token_output:int32[slots] "
      "output_token_num:int32[1]",
      speculate_pre_process);
}

}  // namespace tensorgraft
