// Written by scripts/generate_ops.py: run `make operators` rather than edit it.
#pragma once

#include "tensorgraft/builder.h"

// clang-format off
namespace tensorgraft::ops::speculative {

ValueRef draft_model_postprocess(const Argument& draft_tokens, const Argument& seq_lens_this_time,
    const Argument& seq_lens_encoder, const Argument& stop_flags);
struct DraftModelPreprocessOptions { std::optional<int64_t> kvcache_scheduler_v1{};
    std::optional<int64_t> splitwise_prefill{}; std::optional<int64_t> truncate_first_token{}; };
struct DraftModelPreprocessResult { ValueRef draft_tokens, input_ids, stop_flags, seq_lens_this_time,
    seq_lens_encoder, seq_lens_decoder, step_idx, not_need_stop, is_block_step, batch_drop, pre_ids,
    base_model_draft_tokens; };
DraftModelPreprocessResult draft_model_preprocess(const Argument& draft_tokens, const Argument& input_ids,
    const Argument& stop_flags, const Argument& seq_lens_this_time, const Argument& seq_lens_encoder,
    const Argument& seq_lens_decoder, const Argument& step_idx, const Argument& not_need_stop,
    const Argument& is_block_step, const Argument& batch_drop, const Argument& pre_ids,
    const Argument& accept_tokens, const Argument& accept_num, const Argument& base_model_seq_lens_this_time,
    const Argument& base_model_seq_lens_decoder, const Argument& base_model_step_idx,
    const Argument& base_model_stop_flags, const Argument& base_model_is_block_step,
    const Argument& base_model_draft_tokens, int64_t num_model_step,
    const DraftModelPreprocessOptions& options = {});
struct DraftModelPreprocessFromRecordsOptions { std::optional<int64_t> splitwise_prefill{};
    std::optional<int64_t> truncate_first_token{}; };
struct DraftModelPreprocessFromRecordsResult { ValueRef draft_tokens, input_ids, stop_flags,
    seq_lens_this_time, seq_lens_encoder, seq_lens_decoder, step_idx, not_need_stop, seq_lens_encoder_record,
    seq_lens_decoder_record, batch_drop, base_model_draft_tokens; };
DraftModelPreprocessFromRecordsResult draft_model_preprocess_from_records(const Argument& draft_tokens,
    const Argument& input_ids, const Argument& stop_flags, const Argument& seq_lens_this_time,
    const Argument& seq_lens_encoder, const Argument& seq_lens_decoder, const Argument& step_idx,
    const Argument& not_need_stop, const Argument& seq_lens_encoder_record,
    const Argument& seq_lens_decoder_record, const Argument& batch_drop, const Argument& accept_tokens,
    const Argument& accept_num, const Argument& base_model_seq_lens_decoder,
    const Argument& base_model_step_idx, const Argument& base_model_stop_flags,
    const Argument& base_model_is_block_step, const Argument& base_model_draft_tokens,
    int64_t max_draft_token, const DraftModelPreprocessFromRecordsOptions& options = {});
struct DraftModelPreprocessWithRollbackOptions { std::optional<int64_t> kvcache_scheduler_v1{};
    std::optional<int64_t> splitwise_prefill{}; std::optional<int64_t> truncate_first_token{}; };
struct DraftModelPreprocessWithRollbackResult { ValueRef draft_tokens, input_ids, stop_flags,
    seq_lens_this_time, seq_lens_encoder, seq_lens_decoder, step_idx, not_need_stop, is_block_step,
    batch_drop, pre_ids, mask_rollback, recompute_token_num, base_model_draft_tokens; };
DraftModelPreprocessWithRollbackResult draft_model_preprocess_with_rollback(const Argument& draft_tokens,
    const Argument& input_ids, const Argument& stop_flags, const Argument& seq_lens_this_time,
    const Argument& seq_lens_encoder, const Argument& seq_lens_decoder, const Argument& step_idx,
    const Argument& not_need_stop, const Argument& is_block_step, const Argument& batch_drop,
    const Argument& pre_ids, const Argument& mask_rollback, const Argument& recompute_token_num,
    const Argument& accept_tokens, const Argument& accept_num, const Argument& base_model_seq_lens_this_time,
    const Argument& base_model_seq_lens_decoder, const Argument& base_model_step_idx,
    const Argument& base_model_stop_flags, const Argument& base_model_is_block_step,
    const Argument& base_model_draft_tokens, int64_t num_model_step,
    const DraftModelPreprocessWithRollbackOptions& options = {});
struct DraftModelPreprocessWithinLimitOptions { std::optional<int64_t> splitwise_prefill{}; };
struct DraftModelPreprocessWithinLimitResult { ValueRef draft_tokens, input_ids, stop_flags,
    seq_lens_this_time, seq_lens_encoder, seq_lens_decoder, step_idx, not_need_stop, pre_ids,
    base_model_draft_tokens; };
DraftModelPreprocessWithinLimitResult draft_model_preprocess_within_limit(const Argument& draft_tokens,
    const Argument& input_ids, const Argument& stop_flags, const Argument& seq_lens_this_time,
    const Argument& seq_lens_encoder, const Argument& seq_lens_decoder, const Argument& step_idx,
    const Argument& not_need_stop, const Argument& pre_ids, const Argument& accept_tokens,
    const Argument& accept_num, const Argument& base_model_seq_lens_decoder,
    const Argument& base_model_step_idx, const Argument& base_model_stop_flags, const Argument& max_dec_len,
    const Argument& base_model_draft_tokens, int64_t num_model_step,
    const DraftModelPreprocessWithinLimitOptions& options = {});
struct DraftModelSetValueByFlagsResult { ValueRef pre_ids, seq_lens_this_time; };
DraftModelSetValueByFlagsResult draft_model_set_value_by_flags(const Argument& draft_tokens,
    const Argument& pre_ids, const Argument& stop_flags, const Argument& seq_lens_this_time,
    const Argument& step_idx);
struct DraftModelUpdateOptions { std::optional<int64_t> max_seq_len{}; std::optional<int64_t> records_all{};
    std::optional<int64_t> stops_all{}; std::optional<int64_t> substep{}; };
struct DraftModelUpdateResult { ValueRef draft_tokens, pre_ids, seq_lens_this_time, seq_lens_encoder,
    seq_lens_decoder, step_idx, stop_flags, not_need_stop, base_model_draft_tokens; };
DraftModelUpdateResult draft_model_update(const Argument& inter_next_tokens, const Argument& draft_tokens,
    const Argument& pre_ids, const Argument& seq_lens_this_time, const Argument& seq_lens_encoder,
    const Argument& seq_lens_decoder, const Argument& step_idx, const Argument& output_cum_offsets,
    const Argument& stop_flags, const Argument& not_need_stop, const Argument& max_dec_len,
    const Argument& end_ids, const Argument& base_model_draft_tokens,
    const DraftModelUpdateOptions& options = {});
struct EagleGatherHiddenStatesResult { ValueRef out, output_token_num; };
EagleGatherHiddenStatesResult eagle_gather_hidden_states(const Argument& hidden_states,
    const Argument& seq_lens_this_time);
struct EagleGetHiddenStatesOptions { std::optional<int64_t> keeps_all{}; };
ValueRef eagle_get_hidden_states(const Argument& hidden_states, const Argument& seq_lens_this_time,
    const Argument& seq_lens_encoder, const Argument& accept_num,
    const Argument& base_model_seq_lens_this_time, const Argument& base_model_seq_lens_encoder,
    int64_t actual_draft_token_num, const EagleGetHiddenStatesOptions& options = {});
ValueRef eagle_get_self_hidden_states(const Argument& hidden_states, const Argument& last_seq_lens_this_time,
    const Argument& seq_lens_this_time, const Argument& step_idx);
struct HybridMtpNgramOptions { std::optional<int64_t> max_draft_tokens{};
    std::optional<int64_t> max_ngram_size{}; std::optional<int64_t> min_ngram_size{};
    std::optional<int64_t> token_budget{}; };
struct HybridMtpNgramResult { ValueRef draft_tokens, seq_lens_this_time; };
HybridMtpNgramResult hybrid_mtp_ngram(const Argument& input_ids, const Argument& input_ids_len,
    const Argument& pre_ids, const Argument& step_idx, const Argument& draft_tokens,
    const Argument& seq_lens_this_time, const Argument& seq_lens_decoder, const Argument& max_dec_len,
    const HybridMtpNgramOptions& options = {});
struct NaiveUpdateModelStatusResult { ValueRef accept_tokens, accept_num, seq_lens_this_time; };
NaiveUpdateModelStatusResult naive_update_model_status(const Argument& accept_tokens,
    const Argument& accept_num, const Argument& seq_lens_this_time, const Argument& next_tokens,
    const Argument& cu_seqlens_q_output);
struct NgramMatchOptions { std::optional<int64_t> token_budget{}; };
struct NgramMatchResult { ValueRef draft_tokens, seq_lens_this_time; };
NgramMatchResult ngram_match(const Argument& input_ids, const Argument& input_ids_len,
    const Argument& pre_ids, const Argument& step_idx, const Argument& draft_token_num,
    const Argument& draft_tokens, const Argument& seq_lens_this_time, const Argument& seq_lens_encoder,
    const Argument& seq_lens_decoder, const Argument& max_dec_len, int64_t max_ngram_size,
    const NgramMatchOptions& options = {});
ValueRef speculate_clear_accept_nums(const Argument& accept_num, const Argument& seq_lens_decoder);
struct SpeculateGetAcceptTokensAndLogitsResult { ValueRef token_ids, target_logits; };
SpeculateGetAcceptTokensAndLogitsResult speculate_get_accept_tokens_and_logits(const Argument& token_ids,
    const Argument& target_logits, const Argument& logits, const Argument& cu_batch_token_offset,
    const Argument& cu_seqlens_q_output, const Argument& seq_lens_this_time, const Argument& seq_lens_encoder,
    const Argument& accept_num, const Argument& accept_tokens);
struct SpeculateGetLogitsResult { ValueRef draft_logits, next_token_num, batch_token_num,
    cu_next_token_offset, cu_batch_token_offset; };
SpeculateGetLogitsResult speculate_get_logits(const Argument& draft_logits, const Argument& next_token_num,
    const Argument& batch_token_num, const Argument& cu_next_token_offset,
    const Argument& cu_batch_token_offset, const Argument& logits, const Argument& first_token_logits,
    const Argument& seq_lens_this_time, const Argument& seq_lens_encoder);
struct SpeculateGetOutputPaddingOffsetResult { ValueRef output_padding_offset, output_cum_offsets; };
SpeculateGetOutputPaddingOffsetResult speculate_get_output_padding_offset(const Argument& seq_lens_output,
    const Argument& cum_offsets, const Argument& token_num, int64_t max_seq_len);
struct SpeculateGetPaddingOffsetResult { ValueRef x_remove_padding, cum_offsets_out, padding_offset,
    batch_id_per_token, cu_seqlens; };
SpeculateGetPaddingOffsetResult speculate_get_padding_offset(const Argument& input_ids,
    const Argument& draft_tokens, const Argument& cum_offsets, const Argument& token_num,
    const Argument& seq_lens_this_time, const Argument& seq_lens_encoder);
ValueRef speculate_get_seq_lens_output(const Argument& seq_lens_this_time, const Argument& seq_lens_encoder);
ValueRef speculate_get_target_logits(const Argument& target_logits, const Argument& logits,
    const Argument& cu_batch_token_offset, const Argument& cu_seqlens_q_output,
    const Argument& seq_lens_this_time, const Argument& seq_lens_encoder, const Argument& accept_num);
ValueRef speculate_get_token_penalty_multi_scores(const Argument& pre_ids, const Argument& logits,
    const Argument& penalty_scores, const Argument& frequency_scores, const Argument& presence_scores,
    const Argument& temperatures, const Argument& bad_tokens, const Argument& cur_len,
    const Argument& min_len, const Argument& end_ids, const Argument& seq_lens_this_time,
    const Argument& output_padding_offset, const Argument& output_cum_offsets, int64_t max_seq_len);
ValueRef speculate_insert_first_token(const Argument& token_ids, const Argument& accept_tokens,
    const Argument& next_tokens, const Argument& cu_next_token_offset, const Argument& cu_batch_token_offset,
    const Argument& seq_lens_this_time, const Argument& seq_lens_encoder);
struct SpeculateLimitThinkingContentLengthOptions { std::optional<int64_t> splitwise_role_is_decode{}; };
struct SpeculateLimitThinkingContentLengthResult { ValueRef accept_tokens, max_reply_lens, step_idx,
    limit_status, accept_num; };
SpeculateLimitThinkingContentLengthResult speculate_limit_thinking_content_length(const Argument& accept_tokens,
    const Argument& max_think_lens, const Argument& max_reply_lens, const Argument& step_idx,
    const Argument& limit_status, const Argument& accept_num, const Argument& stop_flags,
    const Argument& end_ids, const Argument& inject_token_ids, int64_t think_end_id,
    const SpeculateLimitThinkingContentLengthOptions& options = {});
struct SpeculateLimitThinkingContentLengthV1Result { ValueRef accept_tokens, step_idx, limit_status,
    accept_num, seq_lens_decoder, stop_flags; };
SpeculateLimitThinkingContentLengthV1Result speculate_limit_thinking_content_length_v1(const Argument& accept_tokens,
    const Argument& max_think_lens, const Argument& step_idx, const Argument& limit_status,
    const Argument& accept_num, const Argument& seq_lens_decoder, const Argument& stop_flags,
    const Argument& end_ids, int64_t think_end_id);
struct SpeculateLimitThinkingContentLengthV2Options { std::optional<int64_t> line_break_id{};
    std::optional<int64_t> think_end_id{}; };
struct SpeculateLimitThinkingContentLengthV2Result { ValueRef accept_tokens, step_idx, limit_status,
    accept_num, seq_lens_decoder; };
SpeculateLimitThinkingContentLengthV2Result speculate_limit_thinking_content_length_v2(const Argument& accept_tokens,
    const Argument& max_think_lens, const Argument& step_idx, const Argument& limit_status,
    const Argument& accept_num, const Argument& seq_lens_decoder,
    const SpeculateLimitThinkingContentLengthV2Options& options = {});
struct SpeculatePreProcessResult { ValueRef x_remove_padding, batch_id_per_token, cu_seqlens,
    cu_seqlens_q_output, batch_id_per_token_output, output_token_num; };
SpeculatePreProcessResult speculate_pre_process(const Argument& input_ids, const Argument& seq_lens_this_time,
    const Argument& draft_tokens, const Argument& seq_lens_encoder);
ValueRef speculate_rebuild_append_padding(const Argument& hidden_states, const Argument& seq_lens_encoder,
    const Argument& seq_lens_decoder, const Argument& cum_offsets, const Argument& output_padding_offset,
    int64_t max_seq_len);
struct SpeculateScheduleCacheOptions { std::optional<int64_t> block_size{};
    std::optional<int64_t> max_draft_tokens{}; std::optional<int64_t> stops_all{}; };
struct SpeculateScheduleCacheResult { ValueRef stop_flags, seq_lens_this_time, seq_lens_encoder,
    seq_lens_decoder, step_seq_lens_decoder, step_draft_tokens, step_seq_lens_this_time, accept_num,
    accept_tokens, is_block_step, not_need_stop; };
SpeculateScheduleCacheResult speculate_schedule_cache(const Argument& draft_tokens,
    const Argument& block_tables, const Argument& stop_flags, const Argument& prompt_lens,
    const Argument& seq_lens_this_time, const Argument& seq_lens_encoder, const Argument& seq_lens_decoder,
    const Argument& step_seq_lens_decoder, const Argument& step_draft_tokens,
    const Argument& step_seq_lens_this_time, const Argument& accept_num, const Argument& accept_tokens,
    const Argument& is_block_step, const Argument& not_need_stop, const Argument& stop_nums = {},
    const SpeculateScheduleCacheOptions& options = {});
struct SpeculateSetStopValueAfterPromptResult { ValueRef accept_tokens, accept_num; };
SpeculateSetStopValueAfterPromptResult speculate_set_stop_value_after_prompt(const Argument& accept_tokens,
    const Argument& accept_num, const Argument& token_ids_all, const Argument& prompt_lens,
    const Argument& step_idx, const Argument& stop_flags, const Argument& stop_seqs,
    const Argument& stop_seqs_len, const Argument& end_ids, const Argument& min_tokens);
struct SpeculateSetStopValueMultiSeqsResult { ValueRef accept_tokens, accept_num, stop_flags; };
SpeculateSetStopValueMultiSeqsResult speculate_set_stop_value_multi_seqs(const Argument& accept_tokens,
    const Argument& accept_num, const Argument& pre_ids, const Argument& step_idx, const Argument& stop_flags,
    const Argument& stop_seqs, const Argument& stop_seqs_len, const Argument& end_ids);
struct SpeculateSetValueAfterPromptResult { ValueRef token_ids_all, accept_num, seq_lens_decoder; };
SpeculateSetValueAfterPromptResult speculate_set_value_after_prompt(const Argument& token_ids_all,
    const Argument& prompt_lens, const Argument& accept_tokens, const Argument& accept_num,
    const Argument& stop_flags, const Argument& seq_lens_this_time, const Argument& seq_lens_encoder,
    const Argument& seq_lens_decoder, const Argument& step_idx);
ValueRef speculate_set_value_by_flags_and_idx(const Argument& pre_ids, const Argument& accept_tokens,
    const Argument& accept_num, const Argument& stop_flags, const Argument& seq_lens_this_time,
    const Argument& seq_lens_encoder, const Argument& seq_lens_decoder, const Argument& step_idx);
struct SpeculateStepPaddleOptions { std::optional<int64_t> block_size{};
    std::optional<int64_t> max_draft_tokens{}; };
struct SpeculateStepPaddleResult { ValueRef stop_flags, seq_lens_this_time, seq_lens_encoder,
    seq_lens_decoder, block_tables, encoder_block_lens, is_block_step, step_block_list, step_lens,
    recover_block_list, recover_lens, need_block_list, need_block_len, used_list_len, free_list,
    free_list_len, input_ids, first_token_ids, accept_num; };
SpeculateStepPaddleResult speculate_step_paddle(const Argument& stop_flags,
    const Argument& seq_lens_this_time, const Argument& ori_seq_lens_encoder,
    const Argument& seq_lens_encoder, const Argument& seq_lens_decoder, const Argument& block_tables,
    const Argument& encoder_block_lens, const Argument& is_block_step, const Argument& step_block_list,
    const Argument& step_lens, const Argument& recover_block_list, const Argument& recover_lens,
    const Argument& need_block_list, const Argument& need_block_len, const Argument& used_list_len,
    const Argument& free_list, const Argument& free_list_len, const Argument& input_ids,
    const Argument& pre_ids, const Argument& step_idx, const Argument& first_token_ids,
    const Argument& accept_num, const Argument& ori_seq_lens_decoder = {},
    const SpeculateStepPaddleOptions& options = {});
struct SpeculateUpdateResult { ValueRef seq_lens_encoder, seq_lens_decoder, not_need_stop, draft_tokens,
    actual_draft_token_nums, mask_rollback; };
SpeculateUpdateResult speculate_update(const Argument& seq_lens_encoder, const Argument& seq_lens_decoder,
    const Argument& not_need_stop, const Argument& draft_tokens, const Argument& actual_draft_token_nums,
    const Argument& accept_tokens, const Argument& accept_num, const Argument& stop_flags,
    const Argument& seq_lens_this_time, const Argument& is_block_step, const Argument& mask_rollback,
    const Argument& stop_nums = {});
struct SpeculateUpdateV3Options { std::optional<int64_t> feeds_stopped_rows{}; };
struct SpeculateUpdateV3Result { ValueRef seq_lens_encoder, seq_lens_decoder, not_need_stop, draft_tokens,
    actual_draft_token_nums; };
SpeculateUpdateV3Result speculate_update_v3(const Argument& seq_lens_encoder,
    const Argument& seq_lens_decoder, const Argument& not_need_stop, const Argument& draft_tokens,
    const Argument& actual_draft_token_nums, const Argument& accept_tokens, const Argument& accept_num,
    const Argument& stop_flags, const Argument& seq_lens_this_time, const Argument& is_block_step,
    const Argument& stop_nums, const SpeculateUpdateV3Options& options = {});
struct SpeculateVerifyOptions { std::optional<int64_t> accept_all_drafts{};
    std::optional<int64_t> benchmark_mode{}; std::optional<int64_t> enable_topp{};
    std::optional<int64_t> fixed_draw{}; std::optional<int64_t> max_seq_len{}; std::optional<int64_t> seed{};
    std::optional<int64_t> stops_all{}; std::optional<int64_t> use_topk{};
    std::optional<int64_t> verify_window{}; };
struct SpeculateVerifyResult { ValueRef accept_tokens, accept_num, step_idx, stop_flags; };
SpeculateVerifyResult speculate_verify(const Argument& accept_tokens, const Argument& accept_num,
    const Argument& step_idx, const Argument& stop_flags, const Argument& seq_lens_encoder,
    const Argument& draft_tokens, const Argument& seq_lens_this_time, const Argument& verify_tokens,
    const Argument& verify_scores, const Argument& max_dec_len, const Argument& end_tokens,
    const Argument& is_block_step, const Argument& output_cum_offsets, const Argument& actual_candidate_len,
    const Argument& topp, const Argument& sampled_token_ids = {}, const SpeculateVerifyOptions& options = {});
struct TopPCandidatesOptions { std::optional<int64_t> candidates_len{};
    std::optional<int64_t> max_seq_len{}; };
struct TopPCandidatesResult { ValueRef verify_scores, verify_tokens, actual_candidate_len; };
TopPCandidatesResult top_p_candidates(const Argument& probs, const Argument& top_p,
    const Argument& output_padding_offset, const TopPCandidatesOptions& options = {});
struct UnifiedUpdateModelStatusOptions { std::optional<int64_t> is_naive_mode{};
    std::optional<int64_t> prefill_one_step_stop{}; };
struct UnifiedUpdateModelStatusResult { ValueRef seq_lens_encoder, seq_lens_decoder, not_need_stop,
    draft_tokens, accept_tokens, accept_num, stop_flags, seq_lens_this_time, mask_rollback, token_ids_all,
    step_idx; };
UnifiedUpdateModelStatusResult unified_update_model_status(const Argument& seq_lens_encoder,
    const Argument& seq_lens_decoder, const Argument& not_need_stop, const Argument& draft_tokens,
    const Argument& accept_tokens, const Argument& accept_num, const Argument& stop_flags,
    const Argument& seq_lens_this_time, const Argument& is_block_step, const Argument& mask_rollback,
    const Argument& token_ids_all, const Argument& prompt_lens, const Argument& step_idx,
    const Argument& end_tokens, const Argument& max_dec_len,
    const UnifiedUpdateModelStatusOptions& options = {});
struct VerifyDraftTokensOptions { std::optional<int64_t> accept_all{}; std::optional<int64_t> fixed_draw{};
    std::optional<int64_t> reject_all{}; std::optional<int64_t> seed{};
    std::optional<int64_t> verify_strategy{}; std::optional<int64_t> verify_window{}; };
struct VerifyDraftTokensResult { ValueRef accept_tokens, accept_num; };
VerifyDraftTokensResult verify_draft_tokens(const Argument& accept_tokens, const Argument& accept_num,
    const Argument& draft_tokens, const Argument& topp, const Argument& stop_flags,
    const Argument& seq_lens_encoder, const Argument& seq_lens_this_time, const Argument& end_tokens,
    const Argument& is_block_step, const Argument& cu_seqlens_q_output, const Argument& reasoning_status,
    const Argument& max_dec_len, const Argument& step_idx, const Argument& sampled_token_ids = {},
    const Argument& verify_tokens = {}, const Argument& verify_scores = {},
    const Argument& actual_candidate_len = {}, const VerifyDraftTokensOptions& options = {});

}  // namespace tensorgraft::ops::speculative
