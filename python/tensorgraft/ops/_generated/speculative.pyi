# Written by scripts/generate_ops.py: run `make operators` rather than edit it.
from typing import NamedTuple

from tensorgraft._native import Value
from tensorgraft.ops._arguments import Argument

# fmt: off
def draft_model_postprocess(draft_tokens: Argument, seq_lens_this_time: Argument, seq_lens_encoder: Argument,
        stop_flags: Argument) -> Value: ...
class DraftModelPreprocessResult(NamedTuple):
    draft_tokens: Value
    input_ids: Value
    stop_flags: Value
    seq_lens_this_time: Value
    seq_lens_encoder: Value
    seq_lens_decoder: Value
    step_idx: Value
    not_need_stop: Value
    is_block_step: Value
    batch_drop: Value
    pre_ids: Value
    base_model_draft_tokens: Value
def draft_model_preprocess(draft_tokens: Argument, input_ids: Argument, stop_flags: Argument,
        seq_lens_this_time: Argument, seq_lens_encoder: Argument, seq_lens_decoder: Argument,
        step_idx: Argument, not_need_stop: Argument, is_block_step: Argument, batch_drop: Argument,
        pre_ids: Argument, accept_tokens: Argument, accept_num: Argument,
        base_model_seq_lens_this_time: Argument, base_model_seq_lens_decoder: Argument,
        base_model_step_idx: Argument, base_model_stop_flags: Argument, base_model_is_block_step: Argument,
        base_model_draft_tokens: Argument, num_model_step: int, *, kvcache_scheduler_v1: int | None = None,
        splitwise_prefill: int | None = None,
        truncate_first_token: int | None = None) -> DraftModelPreprocessResult:
    """By default with kvcache_scheduler_v1=0, splitwise_prefill=0, truncate_first_token=1."""
class DraftModelPreprocessFromRecordsResult(NamedTuple):
    draft_tokens: Value
    input_ids: Value
    stop_flags: Value
    seq_lens_this_time: Value
    seq_lens_encoder: Value
    seq_lens_decoder: Value
    step_idx: Value
    not_need_stop: Value
    seq_lens_encoder_record: Value
    seq_lens_decoder_record: Value
    batch_drop: Value
    base_model_draft_tokens: Value
def draft_model_preprocess_from_records(draft_tokens: Argument, input_ids: Argument, stop_flags: Argument,
        seq_lens_this_time: Argument, seq_lens_encoder: Argument, seq_lens_decoder: Argument,
        step_idx: Argument, not_need_stop: Argument, seq_lens_encoder_record: Argument,
        seq_lens_decoder_record: Argument, batch_drop: Argument, accept_tokens: Argument,
        accept_num: Argument, base_model_seq_lens_decoder: Argument, base_model_step_idx: Argument,
        base_model_stop_flags: Argument, base_model_is_block_step: Argument,
        base_model_draft_tokens: Argument, max_draft_token: int, *, splitwise_prefill: int | None = None,
        truncate_first_token: int | None = None) -> DraftModelPreprocessFromRecordsResult:
    """By default with splitwise_prefill=0, truncate_first_token=1."""
class DraftModelPreprocessWithRollbackResult(NamedTuple):
    draft_tokens: Value
    input_ids: Value
    stop_flags: Value
    seq_lens_this_time: Value
    seq_lens_encoder: Value
    seq_lens_decoder: Value
    step_idx: Value
    not_need_stop: Value
    is_block_step: Value
    batch_drop: Value
    pre_ids: Value
    mask_rollback: Value
    recompute_token_num: Value
    base_model_draft_tokens: Value
def draft_model_preprocess_with_rollback(draft_tokens: Argument, input_ids: Argument, stop_flags: Argument,
        seq_lens_this_time: Argument, seq_lens_encoder: Argument, seq_lens_decoder: Argument,
        step_idx: Argument, not_need_stop: Argument, is_block_step: Argument, batch_drop: Argument,
        pre_ids: Argument, mask_rollback: Argument, recompute_token_num: Argument, accept_tokens: Argument,
        accept_num: Argument, base_model_seq_lens_this_time: Argument, base_model_seq_lens_decoder: Argument,
        base_model_step_idx: Argument, base_model_stop_flags: Argument, base_model_is_block_step: Argument,
        base_model_draft_tokens: Argument, num_model_step: int, *, kvcache_scheduler_v1: int | None = None,
        splitwise_prefill: int | None = None,
        truncate_first_token: int | None = None) -> DraftModelPreprocessWithRollbackResult:
    """By default with kvcache_scheduler_v1=0, splitwise_prefill=0, truncate_first_token=1."""
class DraftModelPreprocessWithinLimitResult(NamedTuple):
    draft_tokens: Value
    input_ids: Value
    stop_flags: Value
    seq_lens_this_time: Value
    seq_lens_encoder: Value
    seq_lens_decoder: Value
    step_idx: Value
    not_need_stop: Value
    pre_ids: Value
    base_model_draft_tokens: Value
def draft_model_preprocess_within_limit(draft_tokens: Argument, input_ids: Argument, stop_flags: Argument,
        seq_lens_this_time: Argument, seq_lens_encoder: Argument, seq_lens_decoder: Argument,
        step_idx: Argument, not_need_stop: Argument, pre_ids: Argument, accept_tokens: Argument,
        accept_num: Argument, base_model_seq_lens_decoder: Argument, base_model_step_idx: Argument,
        base_model_stop_flags: Argument, max_dec_len: Argument, base_model_draft_tokens: Argument,
        num_model_step: int, *,
        splitwise_prefill: int | None = None) -> DraftModelPreprocessWithinLimitResult:
    """By default with splitwise_prefill=0."""
class DraftModelSetValueByFlagsResult(NamedTuple):
    pre_ids: Value
    seq_lens_this_time: Value
def draft_model_set_value_by_flags(draft_tokens: Argument, pre_ids: Argument, stop_flags: Argument,
        seq_lens_this_time: Argument, step_idx: Argument) -> DraftModelSetValueByFlagsResult: ...
class DraftModelUpdateResult(NamedTuple):
    draft_tokens: Value
    pre_ids: Value
    seq_lens_this_time: Value
    seq_lens_encoder: Value
    seq_lens_decoder: Value
    step_idx: Value
    stop_flags: Value
    not_need_stop: Value
    base_model_draft_tokens: Value
def draft_model_update(inter_next_tokens: Argument, draft_tokens: Argument, pre_ids: Argument,
        seq_lens_this_time: Argument, seq_lens_encoder: Argument, seq_lens_decoder: Argument,
        step_idx: Argument, output_cum_offsets: Argument, stop_flags: Argument, not_need_stop: Argument,
        max_dec_len: Argument, end_ids: Argument, base_model_draft_tokens: Argument, *, max_seq_len: int,
        records_all: int | None = None, stops_all: int | None = None, substep: int) -> DraftModelUpdateResult:
    """By default with records_all=1, stops_all=0."""
class EagleGatherHiddenStatesResult(NamedTuple):
    out: Value
    output_token_num: Value
def eagle_gather_hidden_states(hidden_states: Argument,
        seq_lens_this_time: Argument) -> EagleGatherHiddenStatesResult: ...
def eagle_get_hidden_states(hidden_states: Argument, seq_lens_this_time: Argument, seq_lens_encoder: Argument,
        accept_num: Argument, base_model_seq_lens_this_time: Argument, base_model_seq_lens_encoder: Argument,
        actual_draft_token_num: int, *, keeps_all: int | None = None) -> Value:
    """By default with keeps_all=0."""
def eagle_get_self_hidden_states(hidden_states: Argument, last_seq_lens_this_time: Argument,
        seq_lens_this_time: Argument, step_idx: Argument) -> Value: ...
class HybridMtpNgramResult(NamedTuple):
    draft_tokens: Value
    seq_lens_this_time: Value
def hybrid_mtp_ngram(input_ids: Argument, input_ids_len: Argument, pre_ids: Argument, step_idx: Argument,
        draft_tokens: Argument, seq_lens_this_time: Argument, seq_lens_decoder: Argument,
        max_dec_len: Argument, *, max_draft_tokens: int, max_ngram_size: int, min_ngram_size: int,
        token_budget: int | None = None) -> HybridMtpNgramResult:
    """By default with token_budget=1024."""
class NaiveUpdateModelStatusResult(NamedTuple):
    accept_tokens: Value
    accept_num: Value
    seq_lens_this_time: Value
def naive_update_model_status(accept_tokens: Argument, accept_num: Argument, seq_lens_this_time: Argument,
        next_tokens: Argument, cu_seqlens_q_output: Argument) -> NaiveUpdateModelStatusResult: ...
class NgramMatchResult(NamedTuple):
    draft_tokens: Value
    seq_lens_this_time: Value
def ngram_match(input_ids: Argument, input_ids_len: Argument, pre_ids: Argument, step_idx: Argument,
        draft_token_num: Argument, draft_tokens: Argument, seq_lens_this_time: Argument,
        seq_lens_encoder: Argument, seq_lens_decoder: Argument, max_dec_len: Argument, max_ngram_size: int, *,
        token_budget: int | None = None) -> NgramMatchResult:
    """By default with token_budget=128."""
def speculate_clear_accept_nums(accept_num: Argument, seq_lens_decoder: Argument) -> Value: ...
class SpeculateGetAcceptTokensAndLogitsResult(NamedTuple):
    token_ids: Value
    target_logits: Value
def speculate_get_accept_tokens_and_logits(token_ids: Argument, target_logits: Argument, logits: Argument,
        cu_batch_token_offset: Argument, cu_seqlens_q_output: Argument, seq_lens_this_time: Argument,
        seq_lens_encoder: Argument, accept_num: Argument,
        accept_tokens: Argument) -> SpeculateGetAcceptTokensAndLogitsResult: ...
class SpeculateGetLogitsResult(NamedTuple):
    draft_logits: Value
    next_token_num: Value
    batch_token_num: Value
    cu_next_token_offset: Value
    cu_batch_token_offset: Value
def speculate_get_logits(draft_logits: Argument, next_token_num: Argument, batch_token_num: Argument,
        cu_next_token_offset: Argument, cu_batch_token_offset: Argument, logits: Argument,
        first_token_logits: Argument, seq_lens_this_time: Argument,
        seq_lens_encoder: Argument) -> SpeculateGetLogitsResult: ...
class SpeculateGetOutputPaddingOffsetResult(NamedTuple):
    output_padding_offset: Value
    output_cum_offsets: Value
def speculate_get_output_padding_offset(seq_lens_output: Argument, cum_offsets: Argument, token_num: Argument,
        max_seq_len: int) -> SpeculateGetOutputPaddingOffsetResult: ...
class SpeculateGetPaddingOffsetResult(NamedTuple):
    x_remove_padding: Value
    cum_offsets_out: Value
    padding_offset: Value
    batch_id_per_token: Value
    cu_seqlens: Value
def speculate_get_padding_offset(input_ids: Argument, draft_tokens: Argument, cum_offsets: Argument,
        token_num: Argument, seq_lens_this_time: Argument,
        seq_lens_encoder: Argument) -> SpeculateGetPaddingOffsetResult: ...
def speculate_get_seq_lens_output(seq_lens_this_time: Argument, seq_lens_encoder: Argument) -> Value: ...
def speculate_get_target_logits(target_logits: Argument, logits: Argument, cu_batch_token_offset: Argument,
        cu_seqlens_q_output: Argument, seq_lens_this_time: Argument, seq_lens_encoder: Argument,
        accept_num: Argument) -> Value: ...
def speculate_get_token_penalty_multi_scores(pre_ids: Argument, logits: Argument, penalty_scores: Argument,
        frequency_scores: Argument, presence_scores: Argument, temperatures: Argument, bad_tokens: Argument,
        cur_len: Argument, min_len: Argument, end_ids: Argument, seq_lens_this_time: Argument,
        output_padding_offset: Argument, output_cum_offsets: Argument, max_seq_len: int) -> Value: ...
def speculate_insert_first_token(token_ids: Argument, accept_tokens: Argument, next_tokens: Argument,
        cu_next_token_offset: Argument, cu_batch_token_offset: Argument, seq_lens_this_time: Argument,
        seq_lens_encoder: Argument) -> Value: ...
class SpeculateLimitThinkingContentLengthResult(NamedTuple):
    accept_tokens: Value
    max_reply_lens: Value
    step_idx: Value
    limit_status: Value
    accept_num: Value
def speculate_limit_thinking_content_length(accept_tokens: Argument, max_think_lens: Argument,
        max_reply_lens: Argument, step_idx: Argument, limit_status: Argument, accept_num: Argument,
        stop_flags: Argument, end_ids: Argument, inject_token_ids: Argument, think_end_id: int, *,
        splitwise_role_is_decode: int | None = None) -> SpeculateLimitThinkingContentLengthResult:
    """By default with splitwise_role_is_decode=0."""
class SpeculateLimitThinkingContentLengthV1Result(NamedTuple):
    accept_tokens: Value
    step_idx: Value
    limit_status: Value
    accept_num: Value
    seq_lens_decoder: Value
    stop_flags: Value
def speculate_limit_thinking_content_length_v1(accept_tokens: Argument, max_think_lens: Argument,
        step_idx: Argument, limit_status: Argument, accept_num: Argument, seq_lens_decoder: Argument,
        stop_flags: Argument, end_ids: Argument,
        think_end_id: int) -> SpeculateLimitThinkingContentLengthV1Result: ...
class SpeculateLimitThinkingContentLengthV2Result(NamedTuple):
    accept_tokens: Value
    step_idx: Value
    limit_status: Value
    accept_num: Value
    seq_lens_decoder: Value
def speculate_limit_thinking_content_length_v2(accept_tokens: Argument, max_think_lens: Argument,
        step_idx: Argument, limit_status: Argument, accept_num: Argument, seq_lens_decoder: Argument, *,
        line_break_id: int, think_end_id: int) -> SpeculateLimitThinkingContentLengthV2Result: ...
class SpeculatePreProcessResult(NamedTuple):
    x_remove_padding: Value
    batch_id_per_token: Value
    cu_seqlens: Value
    cu_seqlens_q_output: Value
    batch_id_per_token_output: Value
    output_token_num: Value
def speculate_pre_process(input_ids: Argument, seq_lens_this_time: Argument, draft_tokens: Argument,
        seq_lens_encoder: Argument) -> SpeculatePreProcessResult: ...
def speculate_rebuild_append_padding(hidden_states: Argument, seq_lens_encoder: Argument,
        seq_lens_decoder: Argument, cum_offsets: Argument, output_padding_offset: Argument,
        max_seq_len: int) -> Value: ...
class SpeculateScheduleCacheResult(NamedTuple):
    stop_flags: Value
    seq_lens_this_time: Value
    seq_lens_encoder: Value
    seq_lens_decoder: Value
    step_seq_lens_decoder: Value
    step_draft_tokens: Value
    step_seq_lens_this_time: Value
    accept_num: Value
    accept_tokens: Value
    is_block_step: Value
    not_need_stop: Value
def speculate_schedule_cache(draft_tokens: Argument, block_tables: Argument, stop_flags: Argument,
        prompt_lens: Argument, seq_lens_this_time: Argument, seq_lens_encoder: Argument,
        seq_lens_decoder: Argument, step_seq_lens_decoder: Argument, step_draft_tokens: Argument,
        step_seq_lens_this_time: Argument, accept_num: Argument, accept_tokens: Argument,
        is_block_step: Argument, not_need_stop: Argument, stop_nums: Argument | None = None, *,
        block_size: int, max_draft_tokens: int, stops_all: int | None = None) -> SpeculateScheduleCacheResult:
    """By default with stops_all=0."""
class SpeculateSetStopValueAfterPromptResult(NamedTuple):
    accept_tokens: Value
    accept_num: Value
def speculate_set_stop_value_after_prompt(accept_tokens: Argument, accept_num: Argument,
        token_ids_all: Argument, prompt_lens: Argument, step_idx: Argument, stop_flags: Argument,
        stop_seqs: Argument, stop_seqs_len: Argument, end_ids: Argument,
        min_tokens: Argument) -> SpeculateSetStopValueAfterPromptResult: ...
class SpeculateSetStopValueMultiSeqsResult(NamedTuple):
    accept_tokens: Value
    accept_num: Value
    stop_flags: Value
def speculate_set_stop_value_multi_seqs(accept_tokens: Argument, accept_num: Argument, pre_ids: Argument,
        step_idx: Argument, stop_flags: Argument, stop_seqs: Argument, stop_seqs_len: Argument,
        end_ids: Argument) -> SpeculateSetStopValueMultiSeqsResult: ...
class SpeculateSetValueAfterPromptResult(NamedTuple):
    token_ids_all: Value
    accept_num: Value
    seq_lens_decoder: Value
def speculate_set_value_after_prompt(token_ids_all: Argument, prompt_lens: Argument, accept_tokens: Argument,
        accept_num: Argument, stop_flags: Argument, seq_lens_this_time: Argument, seq_lens_encoder: Argument,
        seq_lens_decoder: Argument, step_idx: Argument) -> SpeculateSetValueAfterPromptResult: ...
def speculate_set_value_by_flags_and_idx(pre_ids: Argument, accept_tokens: Argument, accept_num: Argument,
        stop_flags: Argument, seq_lens_this_time: Argument, seq_lens_encoder: Argument,
        seq_lens_decoder: Argument, step_idx: Argument) -> Value: ...
class SpeculateStepPaddleResult(NamedTuple):
    stop_flags: Value
    seq_lens_this_time: Value
    seq_lens_encoder: Value
    seq_lens_decoder: Value
    block_tables: Value
    encoder_block_lens: Value
    is_block_step: Value
    step_block_list: Value
    step_lens: Value
    recover_block_list: Value
    recover_lens: Value
    need_block_list: Value
    need_block_len: Value
    used_list_len: Value
    free_list: Value
    free_list_len: Value
    input_ids: Value
    first_token_ids: Value
    accept_num: Value
def speculate_step_paddle(stop_flags: Argument, seq_lens_this_time: Argument, ori_seq_lens_encoder: Argument,
        seq_lens_encoder: Argument, seq_lens_decoder: Argument, block_tables: Argument,
        encoder_block_lens: Argument, is_block_step: Argument, step_block_list: Argument, step_lens: Argument,
        recover_block_list: Argument, recover_lens: Argument, need_block_list: Argument,
        need_block_len: Argument, used_list_len: Argument, free_list: Argument, free_list_len: Argument,
        input_ids: Argument, pre_ids: Argument, step_idx: Argument, first_token_ids: Argument,
        accept_num: Argument, ori_seq_lens_decoder: Argument | None = None, *, block_size: int,
        max_draft_tokens: int) -> SpeculateStepPaddleResult: ...
class SpeculateUpdateResult(NamedTuple):
    seq_lens_encoder: Value
    seq_lens_decoder: Value
    not_need_stop: Value
    draft_tokens: Value
    actual_draft_token_nums: Value
    mask_rollback: Value
def speculate_update(seq_lens_encoder: Argument, seq_lens_decoder: Argument, not_need_stop: Argument,
        draft_tokens: Argument, actual_draft_token_nums: Argument, accept_tokens: Argument,
        accept_num: Argument, stop_flags: Argument, seq_lens_this_time: Argument, is_block_step: Argument,
        mask_rollback: Argument, stop_nums: Argument | None = None) -> SpeculateUpdateResult: ...
class SpeculateUpdateV3Result(NamedTuple):
    seq_lens_encoder: Value
    seq_lens_decoder: Value
    not_need_stop: Value
    draft_tokens: Value
    actual_draft_token_nums: Value
def speculate_update_v3(seq_lens_encoder: Argument, seq_lens_decoder: Argument, not_need_stop: Argument,
        draft_tokens: Argument, actual_draft_token_nums: Argument, accept_tokens: Argument,
        accept_num: Argument, stop_flags: Argument, seq_lens_this_time: Argument, is_block_step: Argument,
        stop_nums: Argument, *, feeds_stopped_rows: int | None = None) -> SpeculateUpdateV3Result:
    """By default with feeds_stopped_rows=0."""
class SpeculateVerifyResult(NamedTuple):
    accept_tokens: Value
    accept_num: Value
    step_idx: Value
    stop_flags: Value
def speculate_verify(accept_tokens: Argument, accept_num: Argument, step_idx: Argument, stop_flags: Argument,
        seq_lens_encoder: Argument, draft_tokens: Argument, seq_lens_this_time: Argument,
        verify_tokens: Argument, verify_scores: Argument, max_dec_len: Argument, end_tokens: Argument,
        is_block_step: Argument, output_cum_offsets: Argument, actual_candidate_len: Argument, topp: Argument,
        sampled_token_ids: Argument | None = None, *, accept_all_drafts: int | None = None,
        benchmark_mode: int | None = None, enable_topp: int | None = None, fixed_draw: int | None = None,
        max_seq_len: int, seed: int | None = None, stops_all: int | None = None, use_topk: int | None = None,
        verify_window: int) -> SpeculateVerifyResult:
    """By default with accept_all_drafts=0, benchmark_mode=0, enable_topp=0, fixed_draw=0, seed=0,
    stops_all=0, use_topk=0."""
class TopPCandidatesResult(NamedTuple):
    verify_scores: Value
    verify_tokens: Value
    actual_candidate_len: Value
def top_p_candidates(probs: Argument, top_p: Argument, output_padding_offset: Argument, *,
        candidates_len: int, max_seq_len: int) -> TopPCandidatesResult: ...
class UnifiedUpdateModelStatusResult(NamedTuple):
    seq_lens_encoder: Value
    seq_lens_decoder: Value
    not_need_stop: Value
    draft_tokens: Value
    accept_tokens: Value
    accept_num: Value
    stop_flags: Value
    seq_lens_this_time: Value
    mask_rollback: Value
    token_ids_all: Value
    step_idx: Value
def unified_update_model_status(seq_lens_encoder: Argument, seq_lens_decoder: Argument,
        not_need_stop: Argument, draft_tokens: Argument, accept_tokens: Argument, accept_num: Argument,
        stop_flags: Argument, seq_lens_this_time: Argument, is_block_step: Argument, mask_rollback: Argument,
        token_ids_all: Argument, prompt_lens: Argument, step_idx: Argument, end_tokens: Argument,
        max_dec_len: Argument, *, is_naive_mode: int | None = None,
        prefill_one_step_stop: int | None = None) -> UnifiedUpdateModelStatusResult:
    """By default with is_naive_mode=0, prefill_one_step_stop=0."""
class VerifyDraftTokensResult(NamedTuple):
    accept_tokens: Value
    accept_num: Value
def verify_draft_tokens(accept_tokens: Argument, accept_num: Argument, draft_tokens: Argument, topp: Argument,
        stop_flags: Argument, seq_lens_encoder: Argument, seq_lens_this_time: Argument, end_tokens: Argument,
        is_block_step: Argument, cu_seqlens_q_output: Argument, reasoning_status: Argument,
        max_dec_len: Argument, step_idx: Argument, sampled_token_ids: Argument | None = None,
        verify_tokens: Argument | None = None, verify_scores: Argument | None = None,
        actual_candidate_len: Argument | None = None, *, accept_all: int | None = None,
        fixed_draw: int | None = None, reject_all: int | None = None, seed: int | None = None,
        verify_strategy: int, verify_window: int) -> VerifyDraftTokensResult:
    """By default with accept_all=0, fixed_draw=0, reject_all=0, seed=0."""
