"""Written by scripts/generate_ops.py: run `make operators` rather than edit it."""

from typing import NamedTuple

from tensorgraft._native import Value, apply
from tensorgraft.ops._arguments import Argument

# fmt: off
__all__ = ["draft_model_postprocess", "draft_model_preprocess", "draft_model_update", "ngram_match",
    "speculate_set_stop_value_multi_seqs", "speculate_update", "speculate_verify", "top_p_candidates"]

def draft_model_postprocess(draft_tokens: Argument, seq_lens_this_time: Argument, seq_lens_encoder: Argument,
        stop_flags: Argument) -> Value:
    """tensorgraft.speculative.draft_model_postprocess."""
    return apply("draft_model_postprocess", [draft_tokens, seq_lens_this_time, seq_lens_encoder, stop_flags],
        domain="tensorgraft.speculative")[0]

class DraftModelPreprocessResult(NamedTuple):
    draft_tokens: Value
    input_ids: Value
    stop_flags: Value
    seq_lens_this_time: Value
    seq_lens_encoder: Value
    seq_lens_decoder: Value
    step_idx: Value
    not_need_stop: Value
    base_model_draft_tokens: Value

def draft_model_preprocess(draft_tokens: Argument, input_ids: Argument, stop_flags: Argument,
        seq_lens_this_time: Argument, seq_lens_encoder: Argument, seq_lens_decoder: Argument,
        step_idx: Argument, not_need_stop: Argument, batch_drop: Argument, accept_tokens: Argument,
        accept_num: Argument, base_model_seq_lens_this_time: Argument, base_model_seq_lens_decoder: Argument,
        base_model_step_idx: Argument, base_model_stop_flags: Argument, base_model_draft_tokens: Argument, *,
        truncate_first_token: int | None = None) -> DraftModelPreprocessResult:
    """tensorgraft.speculative.draft_model_preprocess."""
    return DraftModelPreprocessResult(*apply("draft_model_preprocess", [draft_tokens, input_ids, stop_flags,
        seq_lens_this_time, seq_lens_encoder, seq_lens_decoder, step_idx, not_need_stop, batch_drop,
        accept_tokens, accept_num, base_model_seq_lens_this_time, base_model_seq_lens_decoder,
        base_model_step_idx, base_model_stop_flags, base_model_draft_tokens],
        {"truncate_first_token": truncate_first_token}, outputs=9, domain="tensorgraft.speculative"))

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
        substep: int) -> DraftModelUpdateResult:
    """tensorgraft.speculative.draft_model_update."""
    return DraftModelUpdateResult(*apply("draft_model_update", [inter_next_tokens, draft_tokens, pre_ids,
        seq_lens_this_time, seq_lens_encoder, seq_lens_decoder, step_idx, output_cum_offsets, stop_flags,
        not_need_stop, max_dec_len, end_ids, base_model_draft_tokens], {"max_seq_len": max_seq_len,
        "substep": substep}, outputs=9, domain="tensorgraft.speculative"))

class NgramMatchResult(NamedTuple):
    draft_tokens: Value
    seq_lens_this_time: Value

def ngram_match(input_ids: Argument, input_ids_len: Argument, pre_ids: Argument, step_idx: Argument,
        draft_token_num: Argument, draft_tokens: Argument, seq_lens_this_time: Argument,
        seq_lens_encoder: Argument, seq_lens_decoder: Argument, max_dec_len: Argument, *,
        max_draft_tokens: int, max_ngram_size: int, token_budget: int | None = None) -> NgramMatchResult:
    """tensorgraft.speculative.ngram_match."""
    return NgramMatchResult(*apply("ngram_match", [input_ids, input_ids_len, pre_ids, step_idx,
        draft_token_num, draft_tokens, seq_lens_this_time, seq_lens_encoder, seq_lens_decoder, max_dec_len],
        {"max_draft_tokens": max_draft_tokens, "max_ngram_size": max_ngram_size,
        "token_budget": token_budget}, outputs=2, domain="tensorgraft.speculative"))

class SpeculateSetStopValueMultiSeqsResult(NamedTuple):
    accept_tokens: Value
    accept_num: Value
    stop_flags: Value

def speculate_set_stop_value_multi_seqs(accept_tokens: Argument, accept_num: Argument, pre_ids: Argument,
        step_idx: Argument, stop_flags: Argument, stop_seqs: Argument, stop_seqs_len: Argument,
        end_ids: Argument) -> SpeculateSetStopValueMultiSeqsResult:
    """tensorgraft.speculative.speculate_set_stop_value_multi_seqs."""
    return SpeculateSetStopValueMultiSeqsResult(*apply("speculate_set_stop_value_multi_seqs", [accept_tokens,
        accept_num, pre_ids, step_idx, stop_flags, stop_seqs, stop_seqs_len, end_ids], outputs=3,
        domain="tensorgraft.speculative"))

class SpeculateUpdateResult(NamedTuple):
    seq_lens_encoder: Value
    seq_lens_decoder: Value
    not_need_stop: Value
    draft_tokens: Value
    actual_draft_token_nums: Value

def speculate_update(seq_lens_encoder: Argument, seq_lens_decoder: Argument, not_need_stop: Argument,
        draft_tokens: Argument, actual_draft_token_nums: Argument, accept_tokens: Argument,
        accept_num: Argument, stop_flags: Argument, seq_lens_this_time: Argument, is_block_step: Argument,
        stop_nums: Argument) -> SpeculateUpdateResult:
    """tensorgraft.speculative.speculate_update."""
    return SpeculateUpdateResult(*apply("speculate_update", [seq_lens_encoder, seq_lens_decoder,
        not_need_stop, draft_tokens, actual_draft_token_nums, accept_tokens, accept_num, stop_flags,
        seq_lens_this_time, is_block_step, stop_nums], outputs=5, domain="tensorgraft.speculative"))

class SpeculateVerifyResult(NamedTuple):
    accept_tokens: Value
    accept_num: Value
    step_idx: Value
    stop_flags: Value

def speculate_verify(accept_tokens: Argument, accept_num: Argument, step_idx: Argument, stop_flags: Argument,
        seq_lens_encoder: Argument, draft_tokens: Argument, seq_lens_this_time: Argument,
        verify_tokens: Argument, verify_scores: Argument, max_dec_len: Argument, end_tokens: Argument,
        is_block_step: Argument, output_cum_offsets: Argument, actual_candidate_len: Argument,
        max_seq_len: int, *, accept_all_drafts: int | None = None, benchmark_mode: int | None = None,
        enable_topp: int | None = None, seed: int | None = None,
        verify_window: int | None = None) -> SpeculateVerifyResult:
    """tensorgraft.speculative.speculate_verify."""
    return SpeculateVerifyResult(*apply("speculate_verify", [accept_tokens, accept_num, step_idx, stop_flags,
        seq_lens_encoder, draft_tokens, seq_lens_this_time, verify_tokens, verify_scores, max_dec_len,
        end_tokens, is_block_step, output_cum_offsets, actual_candidate_len],
        {"accept_all_drafts": accept_all_drafts, "benchmark_mode": benchmark_mode, "enable_topp": enable_topp,
        "max_seq_len": max_seq_len, "seed": seed, "verify_window": verify_window}, outputs=4,
        domain="tensorgraft.speculative"))

class TopPCandidatesResult(NamedTuple):
    verify_scores: Value
    verify_tokens: Value
    actual_candidate_len: Value

def top_p_candidates(probs: Argument, top_p: Argument, output_padding_offset: Argument, *,
        candidates_len: int, max_seq_len: int) -> TopPCandidatesResult:
    """tensorgraft.speculative.top_p_candidates."""
    return TopPCandidatesResult(*apply("top_p_candidates", [probs, top_p, output_padding_offset],
        {"candidates_len": candidates_len, "max_seq_len": max_seq_len}, outputs=3,
        domain="tensorgraft.speculative"))
