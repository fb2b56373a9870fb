"""Written by scripts/generate_ops.py: run `make operators` rather than edit it."""

from tensorgraft.ops._functions import define

# fmt: off
__all__ = define(globals(),
    ("draft_model_postprocess", "tensorgraft.speculative.draft_model_postprocess",
        "draft_tokens seq_lens_this_time seq_lens_encoder stop_flags",
        "draft_tokens seq_lens_this_time seq_lens_encoder stop_flags"),
    ("draft_model_preprocess", "tensorgraft.speculative.draft_model_preprocess",
        "draft_tokens input_ids stop_flags seq_lens_this_time seq_lens_encoder seq_lens_decoder "
        "step_idx not_need_stop batch_drop accept_tokens accept_num base_model_seq_lens_this_time "
        "base_model_seq_lens_decoder base_model_step_idx base_model_stop_flags "
        "base_model_draft_tokens * truncate_first_token?",
        "draft_tokens input_ids stop_flags seq_lens_this_time seq_lens_encoder seq_lens_decoder "
        "step_idx not_need_stop batch_drop accept_tokens accept_num base_model_seq_lens_this_time "
        "base_model_seq_lens_decoder base_model_step_idx base_model_stop_flags " "base_model_draft_tokens",
        "DraftModelPreprocessResult draft_tokens input_ids stop_flags seq_lens_this_time "
        "seq_lens_encoder seq_lens_decoder step_idx not_need_stop base_model_draft_tokens", "",
        "truncate_first_token=1"),
    ("draft_model_update", "tensorgraft.speculative.draft_model_update",
        "inter_next_tokens draft_tokens pre_ids seq_lens_this_time seq_lens_encoder "
        "seq_lens_decoder step_idx output_cum_offsets stop_flags not_need_stop max_dec_len end_ids "
        "base_model_draft_tokens * max_seq_len substep",
        "inter_next_tokens draft_tokens pre_ids seq_lens_this_time seq_lens_encoder "
        "seq_lens_decoder step_idx output_cum_offsets stop_flags not_need_stop max_dec_len end_ids "
        "base_model_draft_tokens",
        "DraftModelUpdateResult draft_tokens pre_ids seq_lens_this_time seq_lens_encoder "
        "seq_lens_decoder step_idx stop_flags not_need_stop base_model_draft_tokens"),
    ("ngram_match", "tensorgraft.speculative.ngram_match",
        "input_ids input_ids_len pre_ids step_idx draft_token_num draft_tokens seq_lens_this_time "
        "seq_lens_encoder seq_lens_decoder max_dec_len * max_draft_tokens max_ngram_size " "token_budget?",
        "input_ids input_ids_len pre_ids step_idx draft_token_num draft_tokens seq_lens_this_time "
        "seq_lens_encoder seq_lens_decoder max_dec_len", "NgramMatchResult draft_tokens seq_lens_this_time",
        "", "token_budget=128"),
    ("speculate_set_stop_value_multi_seqs", "tensorgraft.speculative.speculate_set_stop_value_multi_seqs",
        "accept_tokens accept_num pre_ids step_idx stop_flags stop_seqs stop_seqs_len end_ids",
        "accept_tokens accept_num pre_ids step_idx stop_flags stop_seqs stop_seqs_len end_ids",
        "SpeculateSetStopValueMultiSeqsResult accept_tokens accept_num stop_flags"),
    ("speculate_update", "tensorgraft.speculative.speculate_update",
        "seq_lens_encoder seq_lens_decoder not_need_stop draft_tokens actual_draft_token_nums "
        "accept_tokens accept_num stop_flags seq_lens_this_time is_block_step stop_nums",
        "seq_lens_encoder seq_lens_decoder not_need_stop draft_tokens actual_draft_token_nums "
        "accept_tokens accept_num stop_flags seq_lens_this_time is_block_step stop_nums",
        "SpeculateUpdateResult seq_lens_encoder seq_lens_decoder not_need_stop draft_tokens "
        "actual_draft_token_nums"),
    ("speculate_verify", "tensorgraft.speculative.speculate_verify",
        "accept_tokens accept_num step_idx stop_flags seq_lens_encoder draft_tokens "
        "seq_lens_this_time verify_tokens verify_scores max_dec_len end_tokens is_block_step "
        "output_cum_offsets actual_candidate_len max_seq_len * accept_all_drafts? benchmark_mode? "
        "enable_topp? seed? verify_window?",
        "accept_tokens accept_num step_idx stop_flags seq_lens_encoder draft_tokens "
        "seq_lens_this_time verify_tokens verify_scores max_dec_len end_tokens is_block_step "
        "output_cum_offsets actual_candidate_len",
        "SpeculateVerifyResult accept_tokens accept_num step_idx stop_flags", "",
        "accept_all_drafts=0, benchmark_mode=0, enable_topp=0, seed=0, verify_window=0"),
    ("top_p_candidates", "tensorgraft.speculative.top_p_candidates",
        "probs top_p output_padding_offset * candidates_len max_seq_len", "probs top_p output_padding_offset",
        "TopPCandidatesResult verify_scores verify_tokens actual_candidate_len"),
)
