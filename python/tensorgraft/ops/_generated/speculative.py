"""Written by scripts/generate_ops.py: run `make operators` rather than edit it."""

from tensorgraft.ops._functions import define

# fmt: off
__all__ = define(globals(),
    ("draft_model_postprocess", "tensorgraft.speculative.draft_model_postprocess",
        "draft_tokens seq_lens_this_time seq_lens_encoder stop_flags",
        "draft_tokens seq_lens_this_time seq_lens_encoder stop_flags"),
    ("draft_model_preprocess", "tensorgraft.speculative.draft_model_preprocess",
        "draft_tokens input_ids stop_flags seq_lens_this_time seq_lens_encoder seq_lens_decoder "
        "step_idx not_need_stop is_block_step batch_drop pre_ids accept_tokens accept_num "
        "base_model_seq_lens_this_time base_model_seq_lens_decoder base_model_step_idx "
        "base_model_stop_flags base_model_is_block_step base_model_draft_tokens num_model_step * "
        "kvcache_scheduler_v1? splitwise_prefill? truncate_first_token?",
        "draft_tokens input_ids stop_flags seq_lens_this_time seq_lens_encoder seq_lens_decoder "
        "step_idx not_need_stop is_block_step batch_drop pre_ids accept_tokens accept_num "
        "base_model_seq_lens_this_time base_model_seq_lens_decoder base_model_step_idx "
        "base_model_stop_flags base_model_is_block_step base_model_draft_tokens",
        "DraftModelPreprocessResult draft_tokens input_ids stop_flags seq_lens_this_time "
        "seq_lens_encoder seq_lens_decoder step_idx not_need_stop is_block_step batch_drop pre_ids "
        "base_model_draft_tokens", "", "kvcache_scheduler_v1=0, splitwise_prefill=0, truncate_first_token=1"),
    ("draft_model_preprocess_from_records", "tensorgraft.speculative.draft_model_preprocess_from_records",
        "draft_tokens input_ids stop_flags seq_lens_this_time seq_lens_encoder seq_lens_decoder "
        "step_idx not_need_stop seq_lens_encoder_record seq_lens_decoder_record batch_drop "
        "accept_tokens accept_num base_model_seq_lens_decoder base_model_step_idx "
        "base_model_stop_flags base_model_is_block_step base_model_draft_tokens max_draft_token * "
        "splitwise_prefill? truncate_first_token?",
        "draft_tokens input_ids stop_flags seq_lens_this_time seq_lens_encoder seq_lens_decoder "
        "step_idx not_need_stop seq_lens_encoder_record seq_lens_decoder_record batch_drop "
        "accept_tokens accept_num base_model_seq_lens_decoder base_model_step_idx "
        "base_model_stop_flags base_model_is_block_step base_model_draft_tokens",
        "DraftModelPreprocessFromRecordsResult draft_tokens input_ids stop_flags seq_lens_this_time "
        "seq_lens_encoder seq_lens_decoder step_idx not_need_stop seq_lens_encoder_record "
        "seq_lens_decoder_record batch_drop base_model_draft_tokens", "",
        "splitwise_prefill=0, truncate_first_token=1"),
    ("draft_model_preprocess_with_rollback", "tensorgraft.speculative.draft_model_preprocess_with_rollback",
        "draft_tokens input_ids stop_flags seq_lens_this_time seq_lens_encoder seq_lens_decoder "
        "step_idx not_need_stop is_block_step batch_drop pre_ids mask_rollback recompute_token_num "
        "accept_tokens accept_num base_model_seq_lens_this_time base_model_seq_lens_decoder "
        "base_model_step_idx base_model_stop_flags base_model_is_block_step base_model_draft_tokens "
        "num_model_step * kvcache_scheduler_v1? splitwise_prefill? truncate_first_token?",
        "draft_tokens input_ids stop_flags seq_lens_this_time seq_lens_encoder seq_lens_decoder "
        "step_idx not_need_stop is_block_step batch_drop pre_ids mask_rollback recompute_token_num "
        "accept_tokens accept_num base_model_seq_lens_this_time base_model_seq_lens_decoder "
        "base_model_step_idx base_model_stop_flags base_model_is_block_step base_model_draft_tokens",
        "DraftModelPreprocessWithRollbackResult draft_tokens input_ids stop_flags "
        "seq_lens_this_time seq_lens_encoder seq_lens_decoder step_idx not_need_stop is_block_step "
        "batch_drop pre_ids mask_rollback recompute_token_num base_model_draft_tokens", "",
        "kvcache_scheduler_v1=0, splitwise_prefill=0, truncate_first_token=1"),
    ("draft_model_preprocess_within_limit", "tensorgraft.speculative.draft_model_preprocess_within_limit",
        "draft_tokens input_ids stop_flags seq_lens_this_time seq_lens_encoder seq_lens_decoder "
        "step_idx not_need_stop pre_ids accept_tokens accept_num base_model_seq_lens_decoder "
        "base_model_step_idx base_model_stop_flags max_dec_len base_model_draft_tokens "
        "num_model_step * splitwise_prefill?",
        "draft_tokens input_ids stop_flags seq_lens_this_time seq_lens_encoder seq_lens_decoder "
        "step_idx not_need_stop pre_ids accept_tokens accept_num base_model_seq_lens_decoder "
        "base_model_step_idx base_model_stop_flags max_dec_len base_model_draft_tokens",
        "DraftModelPreprocessWithinLimitResult draft_tokens input_ids stop_flags seq_lens_this_time "
        "seq_lens_encoder seq_lens_decoder step_idx not_need_stop pre_ids base_model_draft_tokens", "",
        "splitwise_prefill=0"),
    ("draft_model_set_value_by_flags", "tensorgraft.speculative.draft_model_set_value_by_flags",
        "draft_tokens pre_ids stop_flags seq_lens_this_time step_idx",
        "draft_tokens pre_ids stop_flags seq_lens_this_time step_idx",
        "DraftModelSetValueByFlagsResult pre_ids seq_lens_this_time"),
    ("draft_model_update", "tensorgraft.speculative.draft_model_update",
        "inter_next_tokens draft_tokens pre_ids seq_lens_this_time seq_lens_encoder "
        "seq_lens_decoder step_idx output_cum_offsets stop_flags not_need_stop max_dec_len end_ids "
        "base_model_draft_tokens * max_seq_len records_all? stops_all? substep",
        "inter_next_tokens draft_tokens pre_ids seq_lens_this_time seq_lens_encoder "
        "seq_lens_decoder step_idx output_cum_offsets stop_flags not_need_stop max_dec_len end_ids "
        "base_model_draft_tokens",
        "DraftModelUpdateResult draft_tokens pre_ids seq_lens_this_time seq_lens_encoder "
        "seq_lens_decoder step_idx stop_flags not_need_stop base_model_draft_tokens", "",
        "records_all=1, stops_all=0"),
    ("eagle_gather_hidden_states", "tensorgraft.speculative.eagle_gather_hidden_states",
        "hidden_states seq_lens_this_time", "hidden_states seq_lens_this_time",
        "EagleGatherHiddenStatesResult out output_token_num"),
    ("eagle_get_hidden_states", "tensorgraft.speculative.eagle_get_hidden_states",
        "hidden_states seq_lens_this_time seq_lens_encoder accept_num base_model_seq_lens_this_time "
        "base_model_seq_lens_encoder actual_draft_token_num * keeps_all?",
        "hidden_states seq_lens_this_time seq_lens_encoder accept_num base_model_seq_lens_this_time "
        "base_model_seq_lens_encoder", "", "", "keeps_all=0"),
    ("eagle_get_self_hidden_states", "tensorgraft.speculative.eagle_get_self_hidden_states",
        "hidden_states last_seq_lens_this_time seq_lens_this_time step_idx",
        "hidden_states last_seq_lens_this_time seq_lens_this_time step_idx"),
    ("hybrid_mtp_ngram", "tensorgraft.speculative.hybrid_mtp_ngram",
        "input_ids input_ids_len pre_ids step_idx draft_tokens seq_lens_this_time seq_lens_decoder "
        "max_dec_len * max_draft_tokens max_ngram_size min_ngram_size token_budget?",
        "input_ids input_ids_len pre_ids step_idx draft_tokens seq_lens_this_time seq_lens_decoder "
        "max_dec_len", "HybridMtpNgramResult draft_tokens seq_lens_this_time", "", "token_budget=1024"),
    ("naive_update_model_status", "tensorgraft.speculative.naive_update_model_status",
        "accept_tokens accept_num seq_lens_this_time next_tokens cu_seqlens_q_output",
        "accept_tokens accept_num seq_lens_this_time next_tokens cu_seqlens_q_output",
        "NaiveUpdateModelStatusResult accept_tokens accept_num seq_lens_this_time"),
    ("ngram_match", "tensorgraft.speculative.ngram_match",
        "input_ids input_ids_len pre_ids step_idx draft_token_num draft_tokens seq_lens_this_time "
        "seq_lens_encoder seq_lens_decoder max_dec_len max_ngram_size * token_budget?",
        "input_ids input_ids_len pre_ids step_idx draft_token_num draft_tokens seq_lens_this_time "
        "seq_lens_encoder seq_lens_decoder max_dec_len", "NgramMatchResult draft_tokens seq_lens_this_time",
        "", "token_budget=128"),
    ("speculate_clear_accept_nums", "tensorgraft.speculative.speculate_clear_accept_nums",
        "accept_num seq_lens_decoder", "accept_num seq_lens_decoder"),
    ("speculate_get_accept_tokens_and_logits",
        "tensorgraft.speculative.speculate_get_accept_tokens_and_logits",
        "token_ids target_logits logits cu_batch_token_offset cu_seqlens_q_output "
        "seq_lens_this_time seq_lens_encoder accept_num accept_tokens",
        "token_ids target_logits logits cu_batch_token_offset cu_seqlens_q_output "
        "seq_lens_this_time seq_lens_encoder accept_num accept_tokens",
        "SpeculateGetAcceptTokensAndLogitsResult token_ids target_logits"),
    ("speculate_get_logits", "tensorgraft.speculative.speculate_get_logits",
        "draft_logits next_token_num batch_token_num cu_next_token_offset cu_batch_token_offset "
        "logits first_token_logits seq_lens_this_time seq_lens_encoder",
        "draft_logits next_token_num batch_token_num cu_next_token_offset cu_batch_token_offset "
        "logits first_token_logits seq_lens_this_time seq_lens_encoder",
        "SpeculateGetLogitsResult draft_logits next_token_num batch_token_num cu_next_token_offset "
        "cu_batch_token_offset"),
    ("speculate_get_output_padding_offset", "tensorgraft.speculative.speculate_get_output_padding_offset",
        "seq_lens_output cum_offsets token_num max_seq_len", "seq_lens_output cum_offsets token_num",
        "SpeculateGetOutputPaddingOffsetResult output_padding_offset output_cum_offsets"),
    ("speculate_get_padding_offset", "tensorgraft.speculative.speculate_get_padding_offset",
        "input_ids draft_tokens cum_offsets token_num seq_lens_this_time seq_lens_encoder",
        "input_ids draft_tokens cum_offsets token_num seq_lens_this_time seq_lens_encoder",
        "SpeculateGetPaddingOffsetResult x_remove_padding cum_offsets_out padding_offset "
        "batch_id_per_token cu_seqlens"),
    ("speculate_get_seq_lens_output", "tensorgraft.speculative.speculate_get_seq_lens_output",
        "seq_lens_this_time seq_lens_encoder", "seq_lens_this_time seq_lens_encoder"),
    ("speculate_get_target_logits", "tensorgraft.speculative.speculate_get_target_logits",
        "target_logits logits cu_batch_token_offset cu_seqlens_q_output seq_lens_this_time "
        "seq_lens_encoder accept_num",
        "target_logits logits cu_batch_token_offset cu_seqlens_q_output seq_lens_this_time "
        "seq_lens_encoder accept_num"),
    ("speculate_get_token_penalty_multi_scores",
        "tensorgraft.speculative.speculate_get_token_penalty_multi_scores",
        "pre_ids logits penalty_scores frequency_scores presence_scores temperatures bad_tokens "
        "cur_len min_len end_ids seq_lens_this_time output_padding_offset output_cum_offsets " "max_seq_len",
        "pre_ids logits penalty_scores frequency_scores presence_scores temperatures bad_tokens "
        "cur_len min_len end_ids seq_lens_this_time output_padding_offset output_cum_offsets"),
    ("speculate_insert_first_token", "tensorgraft.speculative.speculate_insert_first_token",
        "token_ids accept_tokens next_tokens cu_next_token_offset cu_batch_token_offset "
        "seq_lens_this_time seq_lens_encoder",
        "token_ids accept_tokens next_tokens cu_next_token_offset cu_batch_token_offset "
        "seq_lens_this_time seq_lens_encoder"),
    ("speculate_limit_thinking_content_length",
        "tensorgraft.speculative.speculate_limit_thinking_content_length",
        "accept_tokens max_think_lens max_reply_lens step_idx limit_status accept_num stop_flags "
        "end_ids inject_token_ids think_end_id * splitwise_role_is_decode?",
        "accept_tokens max_think_lens max_reply_lens step_idx limit_status accept_num stop_flags "
        "end_ids inject_token_ids",
        "SpeculateLimitThinkingContentLengthResult accept_tokens max_reply_lens step_idx "
        "limit_status accept_num", "", "splitwise_role_is_decode=0"),
    ("speculate_limit_thinking_content_length_v1",
        "tensorgraft.speculative.speculate_limit_thinking_content_length_v1",
        "accept_tokens max_think_lens step_idx limit_status accept_num seq_lens_decoder stop_flags "
        "end_ids think_end_id",
        "accept_tokens max_think_lens step_idx limit_status accept_num seq_lens_decoder stop_flags "
        "end_ids",
        "SpeculateLimitThinkingContentLengthV1Result accept_tokens step_idx limit_status accept_num "
        "seq_lens_decoder stop_flags"),
    ("speculate_limit_thinking_content_length_v2",
        "tensorgraft.speculative.speculate_limit_thinking_content_length_v2",
        "accept_tokens max_think_lens step_idx limit_status accept_num seq_lens_decoder * "
        "line_break_id think_end_id",
        "accept_tokens max_think_lens step_idx limit_status accept_num seq_lens_decoder",
        "SpeculateLimitThinkingContentLengthV2Result accept_tokens step_idx limit_status accept_num "
        "seq_lens_decoder"),
    ("speculate_pre_process", "tensorgraft.speculative.speculate_pre_process",
        "input_ids seq_lens_this_time draft_tokens seq_lens_encoder",
        "input_ids seq_lens_this_time draft_tokens seq_lens_encoder",
        "SpeculatePreProcessResult x_remove_padding batch_id_per_token cu_seqlens "
        "cu_seqlens_q_output batch_id_per_token_output output_token_num"),
    ("speculate_rebuild_append_padding", "tensorgraft.speculative.speculate_rebuild_append_padding",
        "hidden_states seq_lens_encoder seq_lens_decoder cum_offsets output_padding_offset " "max_seq_len",
        "hidden_states seq_lens_encoder seq_lens_decoder cum_offsets output_padding_offset"),
    ("speculate_schedule_cache", "tensorgraft.speculative.speculate_schedule_cache",
        "draft_tokens block_tables stop_flags prompt_lens seq_lens_this_time seq_lens_encoder "
        "seq_lens_decoder step_seq_lens_decoder step_draft_tokens step_seq_lens_this_time "
        "accept_num accept_tokens is_block_step not_need_stop stop_nums? * block_size "
        "max_draft_tokens stops_all?",
        "draft_tokens block_tables stop_flags prompt_lens seq_lens_this_time seq_lens_encoder "
        "seq_lens_decoder step_seq_lens_decoder step_draft_tokens step_seq_lens_this_time "
        "accept_num accept_tokens is_block_step not_need_stop stop_nums",
        "SpeculateScheduleCacheResult stop_flags seq_lens_this_time seq_lens_encoder "
        "seq_lens_decoder step_seq_lens_decoder step_draft_tokens step_seq_lens_this_time "
        "accept_num accept_tokens is_block_step not_need_stop", "", "stops_all=0"),
    ("speculate_set_stop_value_after_prompt", "tensorgraft.speculative.speculate_set_stop_value_after_prompt",
        "accept_tokens accept_num token_ids_all prompt_lens step_idx stop_flags stop_seqs "
        "stop_seqs_len end_ids min_tokens",
        "accept_tokens accept_num token_ids_all prompt_lens step_idx stop_flags stop_seqs "
        "stop_seqs_len end_ids min_tokens",
        "SpeculateSetStopValueAfterPromptResult accept_tokens accept_num"),
    ("speculate_set_stop_value_multi_seqs", "tensorgraft.speculative.speculate_set_stop_value_multi_seqs",
        "accept_tokens accept_num pre_ids step_idx stop_flags stop_seqs stop_seqs_len end_ids",
        "accept_tokens accept_num pre_ids step_idx stop_flags stop_seqs stop_seqs_len end_ids",
        "SpeculateSetStopValueMultiSeqsResult accept_tokens accept_num stop_flags"),
    ("speculate_set_value_after_prompt", "tensorgraft.speculative.speculate_set_value_after_prompt",
        "token_ids_all prompt_lens accept_tokens accept_num stop_flags seq_lens_this_time "
        "seq_lens_encoder seq_lens_decoder step_idx",
        "token_ids_all prompt_lens accept_tokens accept_num stop_flags seq_lens_this_time "
        "seq_lens_encoder seq_lens_decoder step_idx",
        "SpeculateSetValueAfterPromptResult token_ids_all accept_num seq_lens_decoder"),
    ("speculate_set_value_by_flags_and_idx", "tensorgraft.speculative.speculate_set_value_by_flags_and_idx",
        "pre_ids accept_tokens accept_num stop_flags seq_lens_this_time seq_lens_encoder "
        "seq_lens_decoder step_idx",
        "pre_ids accept_tokens accept_num stop_flags seq_lens_this_time seq_lens_encoder "
        "seq_lens_decoder step_idx"),
    ("speculate_step_paddle", "tensorgraft.speculative.speculate_step_paddle",
        "stop_flags seq_lens_this_time ori_seq_lens_encoder seq_lens_encoder seq_lens_decoder "
        "block_tables encoder_block_lens is_block_step step_block_list step_lens recover_block_list "
        "recover_lens need_block_list need_block_len used_list_len free_list free_list_len "
        "input_ids pre_ids step_idx first_token_ids accept_num ori_seq_lens_decoder? * block_size "
        "max_draft_tokens",
        "stop_flags seq_lens_this_time ori_seq_lens_encoder seq_lens_encoder seq_lens_decoder "
        "block_tables encoder_block_lens is_block_step step_block_list step_lens recover_block_list "
        "recover_lens need_block_list need_block_len used_list_len free_list free_list_len "
        "input_ids pre_ids step_idx first_token_ids accept_num ori_seq_lens_decoder",
        "SpeculateStepPaddleResult stop_flags seq_lens_this_time seq_lens_encoder seq_lens_decoder "
        "block_tables encoder_block_lens is_block_step step_block_list step_lens recover_block_list "
        "recover_lens need_block_list need_block_len used_list_len free_list free_list_len "
        "input_ids first_token_ids accept_num"),
    ("speculate_update", "tensorgraft.speculative.speculate_update",
        "seq_lens_encoder seq_lens_decoder not_need_stop draft_tokens actual_draft_token_nums "
        "accept_tokens accept_num stop_flags seq_lens_this_time is_block_step mask_rollback " "stop_nums?",
        "seq_lens_encoder seq_lens_decoder not_need_stop draft_tokens actual_draft_token_nums "
        "accept_tokens accept_num stop_flags seq_lens_this_time is_block_step mask_rollback " "stop_nums",
        "SpeculateUpdateResult seq_lens_encoder seq_lens_decoder not_need_stop draft_tokens "
        "actual_draft_token_nums mask_rollback"),
    ("speculate_update_v3", "tensorgraft.speculative.speculate_update_v3",
        "seq_lens_encoder seq_lens_decoder not_need_stop draft_tokens actual_draft_token_nums "
        "accept_tokens accept_num stop_flags seq_lens_this_time is_block_step stop_nums * "
        "feeds_stopped_rows?",
        "seq_lens_encoder seq_lens_decoder not_need_stop draft_tokens actual_draft_token_nums "
        "accept_tokens accept_num stop_flags seq_lens_this_time is_block_step stop_nums",
        "SpeculateUpdateV3Result seq_lens_encoder seq_lens_decoder not_need_stop draft_tokens "
        "actual_draft_token_nums", "", "feeds_stopped_rows=0"),
    ("speculate_verify", "tensorgraft.speculative.speculate_verify",
        "accept_tokens accept_num step_idx stop_flags seq_lens_encoder draft_tokens "
        "seq_lens_this_time verify_tokens verify_scores max_dec_len end_tokens is_block_step "
        "output_cum_offsets actual_candidate_len topp sampled_token_ids? * accept_all_drafts? "
        "benchmark_mode? enable_topp? fixed_draw? max_seq_len seed? stops_all? use_topk? " "verify_window",
        "accept_tokens accept_num step_idx stop_flags seq_lens_encoder draft_tokens "
        "seq_lens_this_time verify_tokens verify_scores max_dec_len end_tokens is_block_step "
        "output_cum_offsets actual_candidate_len topp sampled_token_ids",
        "SpeculateVerifyResult accept_tokens accept_num step_idx stop_flags", "",
        "accept_all_drafts=0, benchmark_mode=0, enable_topp=0, fixed_draw=0, seed=0, stops_all=0, "
        "use_topk=0"),
    ("top_p_candidates", "tensorgraft.speculative.top_p_candidates",
        "probs top_p output_padding_offset * candidates_len max_seq_len", "probs top_p output_padding_offset",
        "TopPCandidatesResult verify_scores verify_tokens actual_candidate_len"),
    ("unified_update_model_status", "tensorgraft.speculative.unified_update_model_status",
        "seq_lens_encoder seq_lens_decoder not_need_stop draft_tokens accept_tokens accept_num "
        "stop_flags seq_lens_this_time is_block_step mask_rollback token_ids_all prompt_lens "
        "step_idx end_tokens max_dec_len * is_naive_mode? prefill_one_step_stop?",
        "seq_lens_encoder seq_lens_decoder not_need_stop draft_tokens accept_tokens accept_num "
        "stop_flags seq_lens_this_time is_block_step mask_rollback token_ids_all prompt_lens "
        "step_idx end_tokens max_dec_len",
        "UnifiedUpdateModelStatusResult seq_lens_encoder seq_lens_decoder not_need_stop "
        "draft_tokens accept_tokens accept_num stop_flags seq_lens_this_time mask_rollback "
        "token_ids_all step_idx", "", "is_naive_mode=0, prefill_one_step_stop=0"),
    ("verify_draft_tokens", "tensorgraft.speculative.verify_draft_tokens",
        "accept_tokens accept_num draft_tokens topp stop_flags seq_lens_encoder seq_lens_this_time "
        "end_tokens is_block_step cu_seqlens_q_output reasoning_status max_dec_len step_idx "
        "sampled_token_ids? verify_tokens? verify_scores? actual_candidate_len? * accept_all? "
        "fixed_draw? reject_all? seed? verify_strategy verify_window",
        "accept_tokens accept_num draft_tokens topp stop_flags seq_lens_encoder seq_lens_this_time "
        "end_tokens is_block_step cu_seqlens_q_output reasoning_status max_dec_len step_idx "
        "sampled_token_ids verify_tokens verify_scores actual_candidate_len",
        "VerifyDraftTokensResult accept_tokens accept_num", "",
        "accept_all=0, fixed_draw=0, reject_all=0, seed=0"),
)
