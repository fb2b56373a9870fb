// Written by scripts/generate_ops.py: run `make operators` rather than edit it.
#pragma once

#include "tensorgraft/builder.h"

// clang-format off
namespace tensorgraft::ops::speculative {

ValueRef draft_model_postprocess(const Argument& draft_tokens, const Argument& seq_lens_this_time,
    const Argument& seq_lens_encoder, const Argument& stop_flags);
struct DraftModelPreprocessOptions { std::optional<int64_t> truncate_first_token{}; };
struct DraftModelPreprocessResult { ValueRef draft_tokens, input_ids, stop_flags, seq_lens_this_time,
    seq_lens_encoder, seq_lens_decoder, step_idx, not_need_stop, base_model_draft_tokens; };
DraftModelPreprocessResult draft_model_preprocess(const Argument& draft_tokens, const Argument& input_ids,
    const Argument& stop_flags, const Argument& seq_lens_this_time, const Argument& seq_lens_encoder,
    const Argument& seq_lens_decoder, const Argument& step_idx, const Argument& not_need_stop,
    const Argument& batch_drop, const Argument& accept_tokens, const Argument& accept_num,
    const Argument& base_model_seq_lens_this_time, const Argument& base_model_seq_lens_decoder,
    const Argument& base_model_step_idx, const Argument& base_model_stop_flags,
    const Argument& base_model_draft_tokens, const DraftModelPreprocessOptions& options = {});
struct DraftModelUpdateOptions { std::optional<int64_t> max_seq_len{}; std::optional<int64_t> substep{}; };
struct DraftModelUpdateResult { ValueRef draft_tokens, pre_ids, seq_lens_this_time, seq_lens_encoder,
    seq_lens_decoder, step_idx, stop_flags, not_need_stop, base_model_draft_tokens; };
DraftModelUpdateResult draft_model_update(const Argument& inter_next_tokens, const Argument& draft_tokens,
    const Argument& pre_ids, const Argument& seq_lens_this_time, const Argument& seq_lens_encoder,
    const Argument& seq_lens_decoder, const Argument& step_idx, const Argument& output_cum_offsets,
    const Argument& stop_flags, const Argument& not_need_stop, const Argument& max_dec_len,
    const Argument& end_ids, const Argument& base_model_draft_tokens,
    const DraftModelUpdateOptions& options = {});
struct NgramMatchOptions { std::optional<int64_t> max_draft_tokens{}; std::optional<int64_t> max_ngram_size{};
    std::optional<int64_t> token_budget{}; };
struct NgramMatchResult { ValueRef draft_tokens, seq_lens_this_time; };
NgramMatchResult ngram_match(const Argument& input_ids, const Argument& input_ids_len,
    const Argument& pre_ids, const Argument& step_idx, const Argument& draft_token_num,
    const Argument& draft_tokens, const Argument& seq_lens_this_time, const Argument& seq_lens_encoder,
    const Argument& seq_lens_decoder, const Argument& max_dec_len, const NgramMatchOptions& options = {});
struct SpeculateSetStopValueMultiSeqsResult { ValueRef accept_tokens, accept_num, stop_flags; };
SpeculateSetStopValueMultiSeqsResult speculate_set_stop_value_multi_seqs(const Argument& accept_tokens,
    const Argument& accept_num, const Argument& pre_ids, const Argument& step_idx, const Argument& stop_flags,
    const Argument& stop_seqs, const Argument& stop_seqs_len, const Argument& end_ids);
struct SpeculateUpdateResult { ValueRef seq_lens_encoder, seq_lens_decoder, not_need_stop, draft_tokens,
    actual_draft_token_nums; };
SpeculateUpdateResult speculate_update(const Argument& seq_lens_encoder, const Argument& seq_lens_decoder,
    const Argument& not_need_stop, const Argument& draft_tokens, const Argument& actual_draft_token_nums,
    const Argument& accept_tokens, const Argument& accept_num, const Argument& stop_flags,
    const Argument& seq_lens_this_time, const Argument& is_block_step, const Argument& stop_nums);
struct SpeculateVerifyOptions { std::optional<int64_t> accept_all_drafts{};
    std::optional<int64_t> benchmark_mode{}; std::optional<int64_t> enable_topp{};
    std::optional<int64_t> seed{}; std::optional<int64_t> verify_window{}; };
struct SpeculateVerifyResult { ValueRef accept_tokens, accept_num, step_idx, stop_flags; };
SpeculateVerifyResult speculate_verify(const Argument& accept_tokens, const Argument& accept_num,
    const Argument& step_idx, const Argument& stop_flags, const Argument& seq_lens_encoder,
    const Argument& draft_tokens, const Argument& seq_lens_this_time, const Argument& verify_tokens,
    const Argument& verify_scores, const Argument& max_dec_len, const Argument& end_tokens,
    const Argument& is_block_step, const Argument& output_cum_offsets, const Argument& actual_candidate_len,
    int64_t max_seq_len, const SpeculateVerifyOptions& options = {});
struct TopPCandidatesOptions { std::optional<int64_t> candidates_len{};
    std::optional<int64_t> max_seq_len{}; };
struct TopPCandidatesResult { ValueRef verify_scores, verify_tokens, actual_candidate_len; };
TopPCandidatesResult top_p_candidates(const Argument& probs, const Argument& top_p,
    const Argument& output_padding_offset, const TopPCandidatesOptions& options = {});

}  // namespace tensorgraft::ops::speculative
