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
    base_model_draft_tokens: Value
def draft_model_preprocess(draft_tokens: Argument, input_ids: Argument, stop_flags: Argument,
        seq_lens_this_time: Argument, seq_lens_encoder: Argument, seq_lens_decoder: Argument,
        step_idx: Argument, not_need_stop: Argument, batch_drop: Argument, accept_tokens: Argument,
        accept_num: Argument, base_model_seq_lens_this_time: Argument, base_model_seq_lens_decoder: Argument,
        base_model_step_idx: Argument, base_model_stop_flags: Argument, base_model_draft_tokens: Argument, *,
        truncate_first_token: int | None = None) -> DraftModelPreprocessResult:
    """By default with truncate_first_token=1."""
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
        substep: int) -> DraftModelUpdateResult: ...
class NgramMatchResult(NamedTuple):
    draft_tokens: Value
    seq_lens_this_time: Value
def ngram_match(input_ids: Argument, input_ids_len: Argument, pre_ids: Argument, step_idx: Argument,
        draft_token_num: Argument, draft_tokens: Argument, seq_lens_this_time: Argument,
        seq_lens_encoder: Argument, seq_lens_decoder: Argument, max_dec_len: Argument, *,
        max_draft_tokens: int, max_ngram_size: int, token_budget: int | None = None) -> NgramMatchResult:
    """By default with token_budget=128."""
class SpeculateSetStopValueMultiSeqsResult(NamedTuple):
    accept_tokens: Value
    accept_num: Value
    stop_flags: Value
def speculate_set_stop_value_multi_seqs(accept_tokens: Argument, accept_num: Argument, pre_ids: Argument,
        step_idx: Argument, stop_flags: Argument, stop_seqs: Argument, stop_seqs_len: Argument,
        end_ids: Argument) -> SpeculateSetStopValueMultiSeqsResult: ...
class SpeculateUpdateResult(NamedTuple):
    seq_lens_encoder: Value
    seq_lens_decoder: Value
    not_need_stop: Value
    draft_tokens: Value
    actual_draft_token_nums: Value
def speculate_update(seq_lens_encoder: Argument, seq_lens_decoder: Argument, not_need_stop: Argument,
        draft_tokens: Argument, actual_draft_token_nums: Argument, accept_tokens: Argument,
        accept_num: Argument, stop_flags: Argument, seq_lens_this_time: Argument, is_block_step: Argument,
        stop_nums: Argument) -> SpeculateUpdateResult: ...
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
    """By default with accept_all_drafts=0, benchmark_mode=0, enable_topp=0, seed=0, verify_window=0."""
class TopPCandidatesResult(NamedTuple):
    verify_scores: Value
    verify_tokens: Value
    actual_candidate_len: Value
def top_p_candidates(probs: Argument, top_p: Argument, output_padding_offset: Argument, *,
        candidates_len: int, max_seq_len: int) -> TopPCandidatesResult: ...
