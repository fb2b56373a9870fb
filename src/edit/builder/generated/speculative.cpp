// Written by scripts/generate_ops.py: run `make operators` rather than edit it.
#include "tensorgraft/ops/speculative.h"

#include "edit/builder/typed_call.h"

// clang-format off
namespace tensorgraft::ops::speculative {

ValueRef draft_model_postprocess(const Argument& draft_tokens, const Argument& seq_lens_this_time,
    const Argument& seq_lens_encoder, const Argument& stop_flags) {
  return one({"draft_model_postprocess", "tensorgraft.speculative"}, {draft_tokens, seq_lens_this_time,
      seq_lens_encoder, stop_flags});
}
DraftModelPreprocessResult draft_model_preprocess(const Argument& draft_tokens, const Argument& input_ids,
    const Argument& stop_flags, const Argument& seq_lens_this_time, const Argument& seq_lens_encoder,
    const Argument& seq_lens_decoder, const Argument& step_idx, const Argument& not_need_stop,
    const Argument& is_block_step, const Argument& batch_drop, const Argument& pre_ids,
    const Argument& accept_tokens, const Argument& accept_num, const Argument& base_model_seq_lens_this_time,
    const Argument& base_model_seq_lens_decoder, const Argument& base_model_step_idx,
    const Argument& base_model_stop_flags, const Argument& base_model_is_block_step,
    const Argument& base_model_draft_tokens, int64_t num_model_step,
    const DraftModelPreprocessOptions& options) {
  const Results all = many({"draft_model_preprocess", "tensorgraft.speculative"}, 12, {draft_tokens,
      input_ids, stop_flags, seq_lens_this_time, seq_lens_encoder, seq_lens_decoder, step_idx, not_need_stop,
      is_block_step, batch_drop, pre_ids, accept_tokens, accept_num, base_model_seq_lens_this_time,
      base_model_seq_lens_decoder, base_model_step_idx, base_model_stop_flags, base_model_is_block_step,
      base_model_draft_tokens}, {{"num_model_step", num_model_step}, {"kvcache_scheduler_v1",
      options.kvcache_scheduler_v1}, {"splitwise_prefill", options.splitwise_prefill},
      {"truncate_first_token", options.truncate_first_token}});
  return {all[0], all[1], all[2], all[3], all[4], all[5], all[6], all[7], all[8], all[9], all[10], all[11]};
}
DraftModelPreprocessFromRecordsResult draft_model_preprocess_from_records(const Argument& draft_tokens,
    const Argument& input_ids, const Argument& stop_flags, const Argument& seq_lens_this_time,
    const Argument& seq_lens_encoder, const Argument& seq_lens_decoder, const Argument& step_idx,
    const Argument& not_need_stop, const Argument& seq_lens_encoder_record,
    const Argument& seq_lens_decoder_record, const Argument& batch_drop, const Argument& accept_tokens,
    const Argument& accept_num, const Argument& base_model_seq_lens_decoder,
    const Argument& base_model_step_idx, const Argument& base_model_stop_flags,
    const Argument& base_model_is_block_step, const Argument& base_model_draft_tokens,
    int64_t max_draft_token, const DraftModelPreprocessFromRecordsOptions& options) {
  const Results all = many({"draft_model_preprocess_from_records", "tensorgraft.speculative"}, 12,
      {draft_tokens, input_ids, stop_flags, seq_lens_this_time, seq_lens_encoder, seq_lens_decoder, step_idx,
      not_need_stop, seq_lens_encoder_record, seq_lens_decoder_record, batch_drop, accept_tokens, accept_num,
      base_model_seq_lens_decoder, base_model_step_idx, base_model_stop_flags, base_model_is_block_step,
      base_model_draft_tokens}, {{"max_draft_token", max_draft_token}, {"splitwise_prefill",
      options.splitwise_prefill}, {"truncate_first_token", options.truncate_first_token}});
  return {all[0], all[1], all[2], all[3], all[4], all[5], all[6], all[7], all[8], all[9], all[10], all[11]};
}
DraftModelPreprocessWithRollbackResult draft_model_preprocess_with_rollback(const Argument& draft_tokens,
    const Argument& input_ids, const Argument& stop_flags, const Argument& seq_lens_this_time,
    const Argument& seq_lens_encoder, const Argument& seq_lens_decoder, const Argument& step_idx,
    const Argument& not_need_stop, const Argument& is_block_step, const Argument& batch_drop,
    const Argument& pre_ids, const Argument& mask_rollback, const Argument& recompute_token_num,
    const Argument& accept_tokens, const Argument& accept_num, const Argument& base_model_seq_lens_this_time,
    const Argument& base_model_seq_lens_decoder, const Argument& base_model_step_idx,
    const Argument& base_model_stop_flags, const Argument& base_model_is_block_step,
    const Argument& base_model_draft_tokens, int64_t num_model_step,
    const DraftModelPreprocessWithRollbackOptions& options) {
  const Results all = many({"draft_model_preprocess_with_rollback", "tensorgraft.speculative"}, 14,
      {draft_tokens, input_ids, stop_flags, seq_lens_this_time, seq_lens_encoder, seq_lens_decoder, step_idx,
      not_need_stop, is_block_step, batch_drop, pre_ids, mask_rollback, recompute_token_num, accept_tokens,
      accept_num, base_model_seq_lens_this_time, base_model_seq_lens_decoder, base_model_step_idx,
      base_model_stop_flags, base_model_is_block_step, base_model_draft_tokens}, {{"num_model_step",
      num_model_step}, {"kvcache_scheduler_v1", options.kvcache_scheduler_v1}, {"splitwise_prefill",
      options.splitwise_prefill}, {"truncate_first_token", options.truncate_first_token}});
  return {all[0], all[1], all[2], all[3], all[4], all[5], all[6], all[7], all[8], all[9], all[10], all[11],
      all[12], all[13]};
}
DraftModelPreprocessWithinLimitResult draft_model_preprocess_within_limit(const Argument& draft_tokens,
    const Argument& input_ids, const Argument& stop_flags, const Argument& seq_lens_this_time,
    const Argument& seq_lens_encoder, const Argument& seq_lens_decoder, const Argument& step_idx,
    const Argument& not_need_stop, const Argument& pre_ids, const Argument& accept_tokens,
    const Argument& accept_num, const Argument& base_model_seq_lens_decoder,
    const Argument& base_model_step_idx, const Argument& base_model_stop_flags, const Argument& max_dec_len,
    const Argument& base_model_draft_tokens, int64_t num_model_step,
    const DraftModelPreprocessWithinLimitOptions& options) {
  const Results all = many({"draft_model_preprocess_within_limit", "tensorgraft.speculative"}, 10,
      {draft_tokens, input_ids, stop_flags, seq_lens_this_time, seq_lens_encoder, seq_lens_decoder, step_idx,
      not_need_stop, pre_ids, accept_tokens, accept_num, base_model_seq_lens_decoder, base_model_step_idx,
      base_model_stop_flags, max_dec_len, base_model_draft_tokens}, {{"num_model_step", num_model_step},
      {"splitwise_prefill", options.splitwise_prefill}});
  return {all[0], all[1], all[2], all[3], all[4], all[5], all[6], all[7], all[8], all[9]};
}
DraftModelSetValueByFlagsResult draft_model_set_value_by_flags(const Argument& draft_tokens,
    const Argument& pre_ids, const Argument& stop_flags, const Argument& seq_lens_this_time,
    const Argument& step_idx) {
  const Results all = many({"draft_model_set_value_by_flags", "tensorgraft.speculative"}, 2, {draft_tokens,
      pre_ids, stop_flags, seq_lens_this_time, step_idx});
  return {all[0], all[1]};
}
DraftModelUpdateResult draft_model_update(const Argument& inter_next_tokens, const Argument& draft_tokens,
    const Argument& pre_ids, const Argument& seq_lens_this_time, const Argument& seq_lens_encoder,
    const Argument& seq_lens_decoder, const Argument& step_idx, const Argument& output_cum_offsets,
    const Argument& stop_flags, const Argument& not_need_stop, const Argument& max_dec_len,
    const Argument& end_ids, const Argument& base_model_draft_tokens,
    const DraftModelUpdateOptions& options) {
  const Results all = many({"draft_model_update", "tensorgraft.speculative"}, 9, {inter_next_tokens,
      draft_tokens, pre_ids, seq_lens_this_time, seq_lens_encoder, seq_lens_decoder, step_idx,
      output_cum_offsets, stop_flags, not_need_stop, max_dec_len, end_ids, base_model_draft_tokens},
      {{"max_seq_len", options.max_seq_len}, {"records_all", options.records_all}, {"stops_all",
      options.stops_all}, {"substep", options.substep}});
  return {all[0], all[1], all[2], all[3], all[4], all[5], all[6], all[7], all[8]};
}
EagleGatherHiddenStatesResult eagle_gather_hidden_states(const Argument& hidden_states,
    const Argument& seq_lens_this_time) {
  const Results all = many({"eagle_gather_hidden_states", "tensorgraft.speculative"}, 2, {hidden_states,
      seq_lens_this_time});
  return {all[0], all[1]};
}
ValueRef eagle_get_hidden_states(const Argument& hidden_states, const Argument& seq_lens_this_time,
    const Argument& seq_lens_encoder, const Argument& accept_num,
    const Argument& base_model_seq_lens_this_time, const Argument& base_model_seq_lens_encoder,
    int64_t actual_draft_token_num, const EagleGetHiddenStatesOptions& options) {
  return one({"eagle_get_hidden_states", "tensorgraft.speculative"}, {hidden_states, seq_lens_this_time,
      seq_lens_encoder, accept_num, base_model_seq_lens_this_time, base_model_seq_lens_encoder},
      {{"actual_draft_token_num", actual_draft_token_num}, {"keeps_all", options.keeps_all}});
}
ValueRef eagle_get_self_hidden_states(const Argument& hidden_states, const Argument& last_seq_lens_this_time,
    const Argument& seq_lens_this_time, const Argument& step_idx) {
  return one({"eagle_get_self_hidden_states", "tensorgraft.speculative"}, {hidden_states,
      last_seq_lens_this_time, seq_lens_this_time, step_idx});
}
HybridMtpNgramResult hybrid_mtp_ngram(const Argument& input_ids, const Argument& input_ids_len,
    const Argument& pre_ids, const Argument& step_idx, const Argument& draft_tokens,
    const Argument& seq_lens_this_time, const Argument& seq_lens_decoder, const Argument& max_dec_len,
    const HybridMtpNgramOptions& options) {
  const Results all = many({"hybrid_mtp_ngram", "tensorgraft.speculative"}, 2, {input_ids, input_ids_len,
      pre_ids, step_idx, draft_tokens, seq_lens_this_time, seq_lens_decoder, max_dec_len},
      {{"max_draft_tokens", options.max_draft_tokens}, {"max_ngram_size", options.max_ngram_size},
      {"min_ngram_size", options.min_ngram_size}, {"token_budget", options.token_budget}});
  return {all[0], all[1]};
}
NaiveUpdateModelStatusResult naive_update_model_status(const Argument& accept_tokens,
    const Argument& accept_num, const Argument& seq_lens_this_time, const Argument& next_tokens,
    const Argument& cu_seqlens_q_output) {
  const Results all = many({"naive_update_model_status", "tensorgraft.speculative"}, 3, {accept_tokens,
      accept_num, seq_lens_this_time, next_tokens, cu_seqlens_q_output});
  return {all[0], all[1], all[2]};
}
NgramMatchResult ngram_match(const Argument& input_ids, const Argument& input_ids_len,
    const Argument& pre_ids, const Argument& step_idx, const Argument& draft_token_num,
    const Argument& draft_tokens, const Argument& seq_lens_this_time, const Argument& seq_lens_encoder,
    const Argument& seq_lens_decoder, const Argument& max_dec_len, int64_t max_ngram_size,
    const NgramMatchOptions& options) {
  const Results all = many({"ngram_match", "tensorgraft.speculative"}, 2, {input_ids, input_ids_len, pre_ids,
      step_idx, draft_token_num, draft_tokens, seq_lens_this_time, seq_lens_encoder, seq_lens_decoder,
      max_dec_len}, {{"max_ngram_size", max_ngram_size}, {"token_budget", options.token_budget}});
  return {all[0], all[1]};
}
ValueRef speculate_clear_accept_nums(const Argument& accept_num, const Argument& seq_lens_decoder) {
  return one({"speculate_clear_accept_nums", "tensorgraft.speculative"}, {accept_num, seq_lens_decoder});
}
SpeculateGetAcceptTokensAndLogitsResult speculate_get_accept_tokens_and_logits(const Argument& token_ids,
    const Argument& target_logits, const Argument& logits, const Argument& cu_batch_token_offset,
    const Argument& cu_seqlens_q_output, const Argument& seq_lens_this_time, const Argument& seq_lens_encoder,
    const Argument& accept_num, const Argument& accept_tokens) {
  const Results all = many({"speculate_get_accept_tokens_and_logits", "tensorgraft.speculative"}, 2,
      {token_ids, target_logits, logits, cu_batch_token_offset, cu_seqlens_q_output, seq_lens_this_time,
      seq_lens_encoder, accept_num, accept_tokens});
  return {all[0], all[1]};
}
SpeculateGetLogitsResult speculate_get_logits(const Argument& draft_logits, const Argument& next_token_num,
    const Argument& batch_token_num, const Argument& cu_next_token_offset,
    const Argument& cu_batch_token_offset, const Argument& logits, const Argument& first_token_logits,
    const Argument& seq_lens_this_time, const Argument& seq_lens_encoder) {
  const Results all = many({"speculate_get_logits", "tensorgraft.speculative"}, 5, {draft_logits,
      next_token_num, batch_token_num, cu_next_token_offset, cu_batch_token_offset, logits,
      first_token_logits, seq_lens_this_time, seq_lens_encoder});
  return {all[0], all[1], all[2], all[3], all[4]};
}
SpeculateGetOutputPaddingOffsetResult speculate_get_output_padding_offset(const Argument& seq_lens_output,
    const Argument& cum_offsets, const Argument& token_num, int64_t max_seq_len) {
  const Results all = many({"speculate_get_output_padding_offset", "tensorgraft.speculative"}, 2,
      {seq_lens_output, cum_offsets, token_num}, {{"max_seq_len", max_seq_len}});
  return {all[0], all[1]};
}
SpeculateGetPaddingOffsetResult speculate_get_padding_offset(const Argument& input_ids,
    const Argument& draft_tokens, const Argument& cum_offsets, const Argument& token_num,
    const Argument& seq_lens_this_time, const Argument& seq_lens_encoder) {
  const Results all = many({"speculate_get_padding_offset", "tensorgraft.speculative"}, 5, {input_ids,
      draft_tokens, cum_offsets, token_num, seq_lens_this_time, seq_lens_encoder});
  return {all[0], all[1], all[2], all[3], all[4]};
}
ValueRef speculate_get_seq_lens_output(const Argument& seq_lens_this_time, const Argument& seq_lens_encoder) {
  return one({"speculate_get_seq_lens_output", "tensorgraft.speculative"}, {seq_lens_this_time,
      seq_lens_encoder});
}
ValueRef speculate_get_target_logits(const Argument& target_logits, const Argument& logits,
    const Argument& cu_batch_token_offset, const Argument& cu_seqlens_q_output,
    const Argument& seq_lens_this_time, const Argument& seq_lens_encoder, const Argument& accept_num) {
  return one({"speculate_get_target_logits", "tensorgraft.speculative"}, {target_logits, logits,
      cu_batch_token_offset, cu_seqlens_q_output, seq_lens_this_time, seq_lens_encoder, accept_num});
}
ValueRef speculate_get_token_penalty_multi_scores(const Argument& pre_ids, const Argument& logits,
    const Argument& penalty_scores, const Argument& frequency_scores, const Argument& presence_scores,
    const Argument& temperatures, const Argument& bad_tokens, const Argument& cur_len,
    const Argument& min_len, const Argument& end_ids, const Argument& seq_lens_this_time,
    const Argument& output_padding_offset, const Argument& output_cum_offsets, int64_t max_seq_len) {
  return one({"speculate_get_token_penalty_multi_scores", "tensorgraft.speculative"}, {pre_ids, logits,
      penalty_scores, frequency_scores, presence_scores, temperatures, bad_tokens, cur_len, min_len, end_ids,
      seq_lens_this_time, output_padding_offset, output_cum_offsets}, {{"max_seq_len", max_seq_len}});
}
ValueRef speculate_insert_first_token(const Argument& token_ids, const Argument& accept_tokens,
    const Argument& next_tokens, const Argument& cu_next_token_offset, const Argument& cu_batch_token_offset,
    const Argument& seq_lens_this_time, const Argument& seq_lens_encoder) {
  return one({"speculate_insert_first_token", "tensorgraft.speculative"}, {token_ids, accept_tokens,
      next_tokens, cu_next_token_offset, cu_batch_token_offset, seq_lens_this_time, seq_lens_encoder});
}
SpeculateLimitThinkingContentLengthResult speculate_limit_thinking_content_length(const Argument& accept_tokens,
    const Argument& max_think_lens, const Argument& max_reply_lens, const Argument& step_idx,
    const Argument& limit_status, const Argument& accept_num, const Argument& stop_flags,
    const Argument& end_ids, const Argument& inject_token_ids, int64_t think_end_id,
    const SpeculateLimitThinkingContentLengthOptions& options) {
  const Results all = many({"speculate_limit_thinking_content_length", "tensorgraft.speculative"}, 5,
      {accept_tokens, max_think_lens, max_reply_lens, step_idx, limit_status, accept_num, stop_flags, end_ids,
      inject_token_ids}, {{"think_end_id", think_end_id}, {"splitwise_role_is_decode",
      options.splitwise_role_is_decode}});
  return {all[0], all[1], all[2], all[3], all[4]};
}
SpeculateLimitThinkingContentLengthV1Result speculate_limit_thinking_content_length_v1(const Argument& accept_tokens,
    const Argument& max_think_lens, const Argument& step_idx, const Argument& limit_status,
    const Argument& accept_num, const Argument& seq_lens_decoder, const Argument& stop_flags,
    const Argument& end_ids, int64_t think_end_id) {
  const Results all = many({"speculate_limit_thinking_content_length_v1", "tensorgraft.speculative"}, 6,
      {accept_tokens, max_think_lens, step_idx, limit_status, accept_num, seq_lens_decoder, stop_flags,
      end_ids}, {{"think_end_id", think_end_id}});
  return {all[0], all[1], all[2], all[3], all[4], all[5]};
}
SpeculateLimitThinkingContentLengthV2Result speculate_limit_thinking_content_length_v2(const Argument& accept_tokens,
    const Argument& max_think_lens, const Argument& step_idx, const Argument& limit_status,
    const Argument& accept_num, const Argument& seq_lens_decoder,
    const SpeculateLimitThinkingContentLengthV2Options& options) {
  const Results all = many({"speculate_limit_thinking_content_length_v2", "tensorgraft.speculative"}, 5,
      {accept_tokens, max_think_lens, step_idx, limit_status, accept_num, seq_lens_decoder},
      {{"line_break_id", options.line_break_id}, {"think_end_id", options.think_end_id}});
  return {all[0], all[1], all[2], all[3], all[4]};
}
SpeculatePreProcessResult speculate_pre_process(const Argument& input_ids, const Argument& seq_lens_this_time,
    const Argument& draft_tokens, const Argument& seq_lens_encoder) {
  const Results all = many({"speculate_pre_process", "tensorgraft.speculative"}, 6, {input_ids,
      seq_lens_this_time, draft_tokens, seq_lens_encoder});
  return {all[0], all[1], all[2], all[3], all[4], all[5]};
}
ValueRef speculate_rebuild_append_padding(const Argument& hidden_states, const Argument& seq_lens_encoder,
    const Argument& seq_lens_decoder, const Argument& cum_offsets, const Argument& output_padding_offset,
    int64_t max_seq_len) {
  return one({"speculate_rebuild_append_padding", "tensorgraft.speculative"}, {hidden_states,
      seq_lens_encoder, seq_lens_decoder, cum_offsets, output_padding_offset}, {{"max_seq_len",
      max_seq_len}});
}
SpeculateScheduleCacheResult speculate_schedule_cache(const Argument& draft_tokens,
    const Argument& block_tables, const Argument& stop_flags, const Argument& prompt_lens,
    const Argument& seq_lens_this_time, const Argument& seq_lens_encoder, const Argument& seq_lens_decoder,
    const Argument& step_seq_lens_decoder, const Argument& step_draft_tokens,
    const Argument& step_seq_lens_this_time, const Argument& accept_num, const Argument& accept_tokens,
    const Argument& is_block_step, const Argument& not_need_stop, const Argument& stop_nums,
    const SpeculateScheduleCacheOptions& options) {
  const Results all = many({"speculate_schedule_cache", "tensorgraft.speculative"}, 11, {draft_tokens,
      block_tables, stop_flags, prompt_lens, seq_lens_this_time, seq_lens_encoder, seq_lens_decoder,
      step_seq_lens_decoder, step_draft_tokens, step_seq_lens_this_time, accept_num, accept_tokens,
      is_block_step, not_need_stop, stop_nums}, {{"block_size", options.block_size}, {"max_draft_tokens",
      options.max_draft_tokens}, {"stops_all", options.stops_all}});
  return {all[0], all[1], all[2], all[3], all[4], all[5], all[6], all[7], all[8], all[9], all[10]};
}
SpeculateSetStopValueAfterPromptResult speculate_set_stop_value_after_prompt(const Argument& accept_tokens,
    const Argument& accept_num, const Argument& token_ids_all, const Argument& prompt_lens,
    const Argument& step_idx, const Argument& stop_flags, const Argument& stop_seqs,
    const Argument& stop_seqs_len, const Argument& end_ids, const Argument& min_tokens) {
  const Results all = many({"speculate_set_stop_value_after_prompt", "tensorgraft.speculative"}, 2,
      {accept_tokens, accept_num, token_ids_all, prompt_lens, step_idx, stop_flags, stop_seqs, stop_seqs_len,
      end_ids, min_tokens});
  return {all[0], all[1]};
}
SpeculateSetStopValueMultiSeqsResult speculate_set_stop_value_multi_seqs(const Argument& accept_tokens,
    const Argument& accept_num, const Argument& pre_ids, const Argument& step_idx, const Argument& stop_flags,
    const Argument& stop_seqs, const Argument& stop_seqs_len, const Argument& end_ids) {
  const Results all = many({"speculate_set_stop_value_multi_seqs", "tensorgraft.speculative"}, 3,
      {accept_tokens, accept_num, pre_ids, step_idx, stop_flags, stop_seqs, stop_seqs_len, end_ids});
  return {all[0], all[1], all[2]};
}
SpeculateSetValueAfterPromptResult speculate_set_value_after_prompt(const Argument& token_ids_all,
    const Argument& prompt_lens, const Argument& accept_tokens, const Argument& accept_num,
    const Argument& stop_flags, const Argument& seq_lens_this_time, const Argument& seq_lens_encoder,
    const Argument& seq_lens_decoder, const Argument& step_idx) {
  const Results all = many({"speculate_set_value_after_prompt", "tensorgraft.speculative"}, 3, {token_ids_all,
      prompt_lens, accept_tokens, accept_num, stop_flags, seq_lens_this_time, seq_lens_encoder,
      seq_lens_decoder, step_idx});
  return {all[0], all[1], all[2]};
}
ValueRef speculate_set_value_by_flags_and_idx(const Argument& pre_ids, const Argument& accept_tokens,
    const Argument& accept_num, const Argument& stop_flags, const Argument& seq_lens_this_time,
    const Argument& seq_lens_encoder, const Argument& seq_lens_decoder, const Argument& step_idx) {
  return one({"speculate_set_value_by_flags_and_idx", "tensorgraft.speculative"}, {pre_ids, accept_tokens,
      accept_num, stop_flags, seq_lens_this_time, seq_lens_encoder, seq_lens_decoder, step_idx});
}
SpeculateStepPaddleResult speculate_step_paddle(const Argument& stop_flags,
    const Argument& seq_lens_this_time, const Argument& ori_seq_lens_encoder,
    const Argument& seq_lens_encoder, const Argument& seq_lens_decoder, const Argument& block_tables,
    const Argument& encoder_block_lens, const Argument& is_block_step, const Argument& step_block_list,
    const Argument& step_lens, const Argument& recover_block_list, const Argument& recover_lens,
    const Argument& need_block_list, const Argument& need_block_len, const Argument& used_list_len,
    const Argument& free_list, const Argument& free_list_len, const Argument& input_ids,
    const Argument& pre_ids, const Argument& step_idx, const Argument& first_token_ids,
    const Argument& accept_num, const Argument& ori_seq_lens_decoder,
    const SpeculateStepPaddleOptions& options) {
  const Results all = many({"speculate_step_paddle", "tensorgraft.speculative"}, 19, {stop_flags,
      seq_lens_this_time, ori_seq_lens_encoder, seq_lens_encoder, seq_lens_decoder, block_tables,
      encoder_block_lens, is_block_step, step_block_list, step_lens, recover_block_list, recover_lens,
      need_block_list, need_block_len, used_list_len, free_list, free_list_len, input_ids, pre_ids, step_idx,
      first_token_ids, accept_num, ori_seq_lens_decoder}, {{"block_size", options.block_size},
      {"max_draft_tokens", options.max_draft_tokens}});
  return {all[0], all[1], all[2], all[3], all[4], all[5], all[6], all[7], all[8], all[9], all[10], all[11],
      all[12], all[13], all[14], all[15], all[16], all[17], all[18]};
}
SpeculateUpdateResult speculate_update(const Argument& seq_lens_encoder, const Argument& seq_lens_decoder,
    const Argument& not_need_stop, const Argument& draft_tokens, const Argument& actual_draft_token_nums,
    const Argument& accept_tokens, const Argument& accept_num, const Argument& stop_flags,
    const Argument& seq_lens_this_time, const Argument& is_block_step, const Argument& mask_rollback,
    const Argument& stop_nums) {
  const Results all = many({"speculate_update", "tensorgraft.speculative"}, 6, {seq_lens_encoder,
      seq_lens_decoder, not_need_stop, draft_tokens, actual_draft_token_nums, accept_tokens, accept_num,
      stop_flags, seq_lens_this_time, is_block_step, mask_rollback, stop_nums});
  return {all[0], all[1], all[2], all[3], all[4], all[5]};
}
SpeculateUpdateV3Result speculate_update_v3(const Argument& seq_lens_encoder,
    const Argument& seq_lens_decoder, const Argument& not_need_stop, const Argument& draft_tokens,
    const Argument& actual_draft_token_nums, const Argument& accept_tokens, const Argument& accept_num,
    const Argument& stop_flags, const Argument& seq_lens_this_time, const Argument& is_block_step,
    const Argument& stop_nums, const SpeculateUpdateV3Options& options) {
  const Results all = many({"speculate_update_v3", "tensorgraft.speculative"}, 5, {seq_lens_encoder,
      seq_lens_decoder, not_need_stop, draft_tokens, actual_draft_token_nums, accept_tokens, accept_num,
      stop_flags, seq_lens_this_time, is_block_step, stop_nums}, {{"feeds_stopped_rows",
      options.feeds_stopped_rows}});
  return {all[0], all[1], all[2], all[3], all[4]};
}
SpeculateVerifyResult speculate_verify(const Argument& accept_tokens, const Argument& accept_num,
    const Argument& step_idx, const Argument& stop_flags, const Argument& seq_lens_encoder,
    const Argument& draft_tokens, const Argument& seq_lens_this_time, const Argument& verify_tokens,
    const Argument& verify_scores, const Argument& max_dec_len, const Argument& end_tokens,
    const Argument& is_block_step, const Argument& output_cum_offsets, const Argument& actual_candidate_len,
    const Argument& topp, const Argument& sampled_token_ids, const SpeculateVerifyOptions& options) {
  const Results all = many({"speculate_verify", "tensorgraft.speculative"}, 4, {accept_tokens, accept_num,
      step_idx, stop_flags, seq_lens_encoder, draft_tokens, seq_lens_this_time, verify_tokens, verify_scores,
      max_dec_len, end_tokens, is_block_step, output_cum_offsets, actual_candidate_len, topp,
      sampled_token_ids}, {{"accept_all_drafts", options.accept_all_drafts}, {"benchmark_mode",
      options.benchmark_mode}, {"enable_topp", options.enable_topp}, {"fixed_draw", options.fixed_draw},
      {"max_seq_len", options.max_seq_len}, {"seed", options.seed}, {"stops_all", options.stops_all},
      {"use_topk", options.use_topk}, {"verify_window", options.verify_window}});
  return {all[0], all[1], all[2], all[3]};
}
TopPCandidatesResult top_p_candidates(const Argument& probs, const Argument& top_p,
    const Argument& output_padding_offset, const TopPCandidatesOptions& options) {
  const Results all = many({"top_p_candidates", "tensorgraft.speculative"}, 3, {probs, top_p,
      output_padding_offset}, {{"candidates_len", options.candidates_len}, {"max_seq_len",
      options.max_seq_len}});
  return {all[0], all[1], all[2]};
}
UnifiedUpdateModelStatusResult unified_update_model_status(const Argument& seq_lens_encoder,
    const Argument& seq_lens_decoder, const Argument& not_need_stop, const Argument& draft_tokens,
    const Argument& accept_tokens, const Argument& accept_num, const Argument& stop_flags,
    const Argument& seq_lens_this_time, const Argument& is_block_step, const Argument& mask_rollback,
    const Argument& token_ids_all, const Argument& prompt_lens, const Argument& step_idx,
    const Argument& end_tokens, const Argument& max_dec_len, const UnifiedUpdateModelStatusOptions& options) {
  const Results all = many({"unified_update_model_status", "tensorgraft.speculative"}, 11, {seq_lens_encoder,
      seq_lens_decoder, not_need_stop, draft_tokens, accept_tokens, accept_num, stop_flags,
      seq_lens_this_time, is_block_step, mask_rollback, token_ids_all, prompt_lens, step_idx, end_tokens,
      max_dec_len}, {{"is_naive_mode", options.is_naive_mode}, {"prefill_one_step_stop",
      options.prefill_one_step_stop}});
  return {all[0], all[1], all[2], all[3], all[4], all[5], all[6], all[7], all[8], all[9], all[10]};
}
VerifyDraftTokensResult verify_draft_tokens(const Argument& accept_tokens, const Argument& accept_num,
    const Argument& draft_tokens, const Argument& topp, const Argument& stop_flags,
    const Argument& seq_lens_encoder, const Argument& seq_lens_this_time, const Argument& end_tokens,
    const Argument& is_block_step, const Argument& cu_seqlens_q_output, const Argument& reasoning_status,
    const Argument& max_dec_len, const Argument& step_idx, const Argument& sampled_token_ids,
    const Argument& verify_tokens, const Argument& verify_scores, const Argument& actual_candidate_len,
    const VerifyDraftTokensOptions& options) {
  const Results all = many({"verify_draft_tokens", "tensorgraft.speculative"}, 2, {accept_tokens, accept_num,
      draft_tokens, topp, stop_flags, seq_lens_encoder, seq_lens_this_time, end_tokens, is_block_step,
      cu_seqlens_q_output, reasoning_status, max_dec_len, step_idx, sampled_token_ids, verify_tokens,
      verify_scores, actual_candidate_len}, {{"accept_all", options.accept_all}, {"fixed_draw",
      options.fixed_draw}, {"reject_all", options.reject_all}, {"seed", options.seed}, {"verify_strategy",
      options.verify_strategy}, {"verify_window", options.verify_window}});
  return {all[0], all[1]};
}

}  // namespace tensorgraft::ops::speculative
