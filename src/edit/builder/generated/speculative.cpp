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
    const Argument& batch_drop, const Argument& accept_tokens, const Argument& accept_num,
    const Argument& base_model_seq_lens_this_time, const Argument& base_model_seq_lens_decoder,
    const Argument& base_model_step_idx, const Argument& base_model_stop_flags,
    const Argument& base_model_draft_tokens, const DraftModelPreprocessOptions& options) {
  const Results all = many({"draft_model_preprocess", "tensorgraft.speculative"}, 9, {draft_tokens, input_ids,
      stop_flags, seq_lens_this_time, seq_lens_encoder, seq_lens_decoder, step_idx, not_need_stop, batch_drop,
      accept_tokens, accept_num, base_model_seq_lens_this_time, base_model_seq_lens_decoder,
      base_model_step_idx, base_model_stop_flags, base_model_draft_tokens}, {{"truncate_first_token",
      options.truncate_first_token}});
  return {all[0], all[1], all[2], all[3], all[4], all[5], all[6], all[7], all[8]};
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
      {{"max_seq_len", options.max_seq_len}, {"substep", options.substep}});
  return {all[0], all[1], all[2], all[3], all[4], all[5], all[6], all[7], all[8]};
}
NgramMatchResult ngram_match(const Argument& input_ids, const Argument& input_ids_len,
    const Argument& pre_ids, const Argument& step_idx, const Argument& draft_token_num,
    const Argument& draft_tokens, const Argument& seq_lens_this_time, const Argument& seq_lens_encoder,
    const Argument& seq_lens_decoder, const Argument& max_dec_len, const NgramMatchOptions& options) {
  const Results all = many({"ngram_match", "tensorgraft.speculative"}, 2, {input_ids, input_ids_len, pre_ids,
      step_idx, draft_token_num, draft_tokens, seq_lens_this_time, seq_lens_encoder, seq_lens_decoder,
      max_dec_len}, {{"max_draft_tokens", options.max_draft_tokens}, {"max_ngram_size",
      options.max_ngram_size}, {"token_budget", options.token_budget}});
  return {all[0], all[1]};
}
SpeculateSetStopValueMultiSeqsResult speculate_set_stop_value_multi_seqs(const Argument& accept_tokens,
    const Argument& accept_num, const Argument& pre_ids, const Argument& step_idx, const Argument& stop_flags,
    const Argument& stop_seqs, const Argument& stop_seqs_len, const Argument& end_ids) {
  const Results all = many({"speculate_set_stop_value_multi_seqs", "tensorgraft.speculative"}, 3,
      {accept_tokens, accept_num, pre_ids, step_idx, stop_flags, stop_seqs, stop_seqs_len, end_ids});
  return {all[0], all[1], all[2]};
}
SpeculateUpdateResult speculate_update(const Argument& seq_lens_encoder, const Argument& seq_lens_decoder,
    const Argument& not_need_stop, const Argument& draft_tokens, const Argument& actual_draft_token_nums,
    const Argument& accept_tokens, const Argument& accept_num, const Argument& stop_flags,
    const Argument& seq_lens_this_time, const Argument& is_block_step, const Argument& stop_nums) {
  const Results all = many({"speculate_update", "tensorgraft.speculative"}, 5, {seq_lens_encoder,
      seq_lens_decoder, not_need_stop, draft_tokens, actual_draft_token_nums, accept_tokens, accept_num,
      stop_flags, seq_lens_this_time, is_block_step, stop_nums});
  return {all[0], all[1], all[2], all[3], all[4]};
}
SpeculateVerifyResult speculate_verify(const Argument& accept_tokens, const Argument& accept_num,
    const Argument& step_idx, const Argument& stop_flags, const Argument& seq_lens_encoder,
    const Argument& draft_tokens, const Argument& seq_lens_this_time, const Argument& verify_tokens,
    const Argument& verify_scores, const Argument& max_dec_len, const Argument& end_tokens,
    const Argument& is_block_step, const Argument& output_cum_offsets, const Argument& actual_candidate_len,
    int64_t max_seq_len, const SpeculateVerifyOptions& options) {
  const Results all = many({"speculate_verify", "tensorgraft.speculative"}, 4, {accept_tokens, accept_num,
      step_idx, stop_flags, seq_lens_encoder, draft_tokens, seq_lens_this_time, verify_tokens, verify_scores,
      max_dec_len, end_tokens, is_block_step, output_cum_offsets, actual_candidate_len}, {{"max_seq_len",
      max_seq_len}, {"accept_all_drafts", options.accept_all_drafts}, {"benchmark_mode",
      options.benchmark_mode}, {"enable_topp", options.enable_topp}, {"seed", options.seed}, {"verify_window",
      options.verify_window}});
  return {all[0], all[1], all[2], all[3]};
}
TopPCandidatesResult top_p_candidates(const Argument& probs, const Argument& top_p,
    const Argument& output_padding_offset, const TopPCandidatesOptions& options) {
  const Results all = many({"top_p_candidates", "tensorgraft.speculative"}, 3, {probs, top_p,
      output_padding_offset}, {{"candidates_len", options.candidates_len}, {"max_seq_len",
      options.max_seq_len}});
  return {all[0], all[1], all[2]};
}

}  // namespace tensorgraft::ops::speculative
