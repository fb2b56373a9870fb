"""FastDeploy's argument lists, which differ between its versions and between its XPU and GPU code."""

from dataclasses import replace

from tensorgraft import speculative as ours

from ._calls import ArgumentList, Function

_ONE_STEP = {"stops_all": "PREFILL_NODE_ONE_STEP_STOP"}
_LENGTHS = "seq_lens_this_time seq_lens_encoder seq_lens_decoder"

Lists = dict[str, list[ArgumentList]]


def _named(*lists: ArgumentList) -> Lists:
    """Lists whose function has the name of the operator."""
    return {each.operator.name: [each] for each in lists}


def _drafting(is_xpu: bool) -> Lists:
    state = f"draft_tokens input_ids stop_flags {_LENGTHS} step_idx"
    scheduled = f"{state} not_need_stop is_block_step batch_drop pre_ids"
    base = (
        "-base_model_seq_lens_encoder base_model_seq_lens_decoder base_model_step_idx base_model_stop_flags "
        "base_model_is_block_step base_model_draft_tokens"
    )
    target = (
        f"accept_tokens accept_num base_model_seq_lens_this_time {base} num_model_step truncate_first_token "
        "splitwise_prefill kvcache_scheduler_v1"
    )
    usual = ArgumentList(ours.draft_model_preprocess, f"{scheduled} {target}")
    with_rollback = (
        ArgumentList(ours.draft_model_preprocess, f"{scheduled} -mask_rollback -recompute_token_num {target}")
        if is_xpu
        else ArgumentList(
            ours.draft_model_preprocess_with_rollback,
            f"{scheduled} mask_rollback recompute_token_num {target}",
        )
    )
    from_records = ArgumentList(
        ours.draft_model_preprocess_from_records,
        f"{state} seq_lens_encoder_record seq_lens_decoder_record not_need_stop batch_drop accept_tokens "
        f"accept_num {base} max_draft_token truncate_first_token splitwise_prefill",
    )
    within_limit = ArgumentList(
        ours.draft_model_preprocess_within_limit,
        f"{state} not_need_stop pre_ids accept_tokens accept_num -target_model_seq_lens_encoder "
        "target_model_seq_lens_decoder=base_model_seq_lens_decoder target_model_step_idx=base_model_step_idx "
        "target_model_stop_flags=base_model_stop_flags max_dec_len "
        "target_model_draft_tokens=base_model_draft_tokens num_model_step "
        "is_splitwise_prefill=splitwise_prefill",
    )
    texts = "input_ids input_ids_len pre_ids step_idx"
    return {
        "draft_model_preprocess": [usual, with_rollback, from_records, within_limit],
        "draft_model_preprocess_v2": [usual],
    } | _named(
        ArgumentList(
            ours.draft_model_update,
            f"inter_next_tokens draft_tokens pre_ids {_LENGTHS} step_idx output_cum_offsets stop_flags "
            "not_need_stop max_dec_len end_ids base_model_draft_tokens max_seq_len substep",
            {"records_all": is_xpu},
            _ONE_STEP,
        ),
        ArgumentList(
            ours.draft_model_postprocess,
            "base_model_draft_tokens=draft_tokens base_model_seq_lens_this_time=seq_lens_this_time "
            "base_model_seq_lens_encoder=seq_lens_encoder base_model_stop_flags=stop_flags",
        ),
        ArgumentList(
            ours.draft_model_set_value_by_flags,
            "draft_tokens pre_ids_all=pre_ids stop_flags seq_lens_this_time -seq_lens_encoder "
            "-seq_lens_decoder step_idx",
        ),
        ArgumentList(
            ours.ngram_match,
            f"{texts} draft_token_num draft_tokens {_LENGTHS} max_dec_len max_ngram_size -max_draft_tokens",
            variables={"token_budget": "INFER_WITH_REFERENCE_TOKENUM_THRESHOLD"},
        ),
        ArgumentList(
            ours.hybrid_mtp_ngram,
            f"{texts} -draft_token_num draft_tokens seq_lens_this_time seq_lens_decoder max_dec_len "
            "max_ngram_size min_ngram_size max_draft_tokens",
            variables={"token_budget": "SPEC_TOKENUM_THRESHOLD"},
        ),
    )


def _verifying(is_xpu: bool) -> Lists:
    oldest = ArgumentList(
        ours.speculate_verify,
        "accept_tokens accept_num step_idx stop_flags seq_lens_encoder -seq_lens_decoder draft_tokens "
        "seq_lens_this_time verify_tokens verify_scores max_dec_len end_tokens is_block_step "
        "output_cum_offsets actual_candidate_len -actual_draft_token_nums topp max_seq_len verify_window "
        "enable_topp",
        {"fixed_draw": is_xpu},
        _ONE_STEP | {"use_topk": "SPECULATE_VERIFY_USE_TOPK"},
    )
    text = f"{oldest.text} benchmark_mode"
    sampled = {**oldest.variables, "sampled_token_ids": "SPECULATE_VERIFY_USE_TARGET_SAMPLING"}
    return {
        "speculate_verify": [
            replace(oldest, text=f"sampled_token_ids {text} accept_all_drafts", variables=sampled),
            replace(oldest, text=f"{text} {'-' * is_xpu}accept_all_drafts"),
            replace(oldest, text=text),
            oldest,
        ]
    } | _named(
        ArgumentList(
            ours.verify_draft_tokens,
            "step_output_ids=accept_tokens step_output_len=accept_num step_input_ids=draft_tokens "
            "target_tokens=sampled_token_ids candidate_ids=verify_tokens candidate_scores=verify_scores "
            "candidate_lens=actual_candidate_len topp stop_flags seq_lens_encoder seq_lens_this_time "
            "end_tokens is_block_step cu_seqlens_q_output reasoning_status max_dec_len step_idx -max_seq_len "
            "verify_window verify_strategy reject_all accept_all",
        ),
        ArgumentList(ours.top_p_candidates, "probs top_p output_padding_offset candidates_len max_seq_len"),
        ArgumentList(
            ours.speculate_get_token_penalty_multi_scores,
            "pre_ids logits penalty_scores frequency_scores presence_scores temperatures bad_tokens cur_len "
            "min_len eos_token_id=end_ids seq_lens_this_time output_padding_offset output_cum_offsets "
            "max_seq_len",
        ),
    )


def _updating(is_xpu: bool) -> Lists:
    state = (
        "seq_lens_encoder seq_lens_decoder not_need_stop draft_tokens actual_draft_token_nums accept_tokens "
        "accept_num stop_flags seq_lens_this_time is_block_step"
    )
    third = ArgumentList(ours.speculate_update_v3, f"{state} stop_nums", {"feeds_stopped_rows": not is_xpu})
    accepted = f"accept_tokens accept_num stop_flags {_LENGTHS} step_idx"
    return {
        "speculate_update": [
            ArgumentList(ours.speculate_update, f"{state} mask_rollback", last_dtype="int32"),
            third,
            ArgumentList(ours.speculate_update, f"{state} stop_nums mask_rollback"),
        ],
        "speculate_set_value_by_flags_and_idx": [
            ArgumentList(ours.speculate_set_value_by_flags_and_idx, f"pre_ids_all=pre_ids {accepted}"),
            ArgumentList(ours.speculate_set_value_after_prompt, f"token_ids_all prompt_lens {accepted}"),
        ],
    } | _named(
        third,
        ArgumentList(ours.speculate_clear_accept_nums, "accept_num seq_lens_decoder"),
        ArgumentList(
            ours.unified_update_model_status,
            "seq_lens_encoder seq_lens_decoder has_running_seqs=not_need_stop step_input_ids=draft_tokens "
            "-adaptive_step_input_len step_output_ids=accept_tokens step_output_len=accept_num stop_flags "
            "seq_lens_this_time is_paused=is_block_step mask_rollback token_ids_all prompt_lens step_idx "
            "end_tokens max_dec_len is_naive_mode prefill_one_step_stop",
        ),
        ArgumentList(
            ours.naive_update_model_status,
            "accept_tokens accept_num seq_lens_this_time next_tokens cu_seqlens_q_output",
            most_rows=1024,
        ),
    )


def _ending() -> Lists:
    stops = "step_idx stop_flags -seq_lens stop_seqs stop_seqs_len end_ids"
    thinking = (
        "next_tokens=accept_tokens max_think_lens step_idx limit_think_status=limit_status accept_num "
        "seq_lens_decoder"
    )
    return {
        "speculate_set_stop_value_multi_seqs": [
            ArgumentList(
                ours.speculate_set_stop_value_multi_seqs, f"accept_tokens accept_num pre_ids {stops}"
            ),
            ArgumentList(
                ours.speculate_set_stop_value_after_prompt,
                f"accept_tokens accept_num token_ids_all prompt_lens {stops} min_tokens",
            ),
        ]
    } | _named(
        ArgumentList(
            ours.speculate_limit_thinking_content_length,
            "next_tokens=accept_tokens max_think_lens max_reply_lens step_idx limit_status accept_num "
            "stop_flags eos_token_ids=end_ids inject_token_ids think_end_id splitwise_role_is_decode",
        ),
        ArgumentList(
            ours.speculate_limit_thinking_content_length_v1,
            f"{thinking} stop_flags eos_token_ids=end_ids think_end_id",
        ),
        ArgumentList(
            ours.speculate_limit_thinking_content_length_v2,
            f"{thinking} -stop_flags think_end_id line_break_id",
        ),
    )


def _packing(is_xpu: bool) -> Lists:
    return _named(
        ArgumentList(
            ours.speculate_get_seq_lens_output, "seq_lens_this_time seq_lens_encoder -seq_lens_decoder"
        ),
        ArgumentList(
            ours.speculate_get_output_padding_offset,
            "output_cum_offsets_tmp=cum_offsets out_token_num=token_num seq_lens_output max_seq_len",
        ),
        ArgumentList(
            ours.speculate_get_padding_offset,
            "input_ids draft_tokens cum_offsets token_num seq_len=seq_lens_this_time seq_lens_encoder",
            results=(0, 1, 2, 4, 4) if is_xpu else (0, 3, 4, 4),
        ),
        ArgumentList(
            ours.speculate_pre_process,
            "-cpu_token_num input_ids seq_len=seq_lens_this_time draft_tokens seq_lens_encoder "
            "-seq_lens_decoder",
            results=(0, 1, 2, 2, 3, 4, 5),
        ),
    )


def _gathering(is_xpu: bool) -> Lists:
    rows = "seq_lens_this_time seq_lens_encoder"
    offsets = "cu_next_token_offset cu_batch_token_offset"
    return _named(
        ArgumentList(
            ours.eagle_get_hidden_states,
            f"input=hidden_states {rows} -seq_lens_decoder -stop_flags accept_nums=accept_num "
            "base_model_seq_lens_this_time base_model_seq_lens_encoder actual_draft_token_num",
            {"keeps_all": not is_xpu},
        ),
        ArgumentList(
            ours.eagle_get_self_hidden_states,
            "input=hidden_states last_seq_lens_this_time seq_lens_this_time step_idx",
        ),
        ArgumentList(
            ours.eagle_gather_hidden_states,
            "input=hidden_states -cu_seqlens_q seq_lens_this_time -seq_lens_decoder -seq_lens_encoder "
            "-batch_id_per_token_output -cu_seqlens_q_output -real_output_token_num",
        ),
        ArgumentList(
            ours.speculate_rebuild_append_padding,
            "full_hidden_states=hidden_states cum_offsets seq_len_encoder=seq_lens_encoder "
            "seq_len_decoder=seq_lens_decoder output_padding_offset max_seq_len",
        ),
        ArgumentList(
            ours.speculate_get_logits,
            f"draft_logits next_token_num batch_token_num {offsets} logits first_token_logits {rows}",
        ),
        ArgumentList(
            ours.speculate_insert_first_token, f"token_ids accept_tokens next_tokens {offsets} {rows}"
        ),
        ArgumentList(
            ours.speculate_get_target_logits,
            "target_logits logits cu_batch_token_offset ori_cu_batch_token_offset=cu_seqlens_q_output "
            f"{rows} accept_num",
        ),
        ArgumentList(
            ours.speculate_get_accept_tokens_and_logits,
            f"token_ids target_logits logits cu_batch_token_offset cu_seqlens_q_output {rows} accept_num "
            "accept_tokens",
        ),
    )


def _scheduling() -> Lists:
    head = "stop_flags seq_lens_this_time ori_seq_lens_encoder"
    tail = (
        "seq_lens_encoder seq_lens_decoder block_tables encoder_block_lens is_block_step step_block_list "
        "step_lens recover_block_list recover_lens need_block_list need_block_len used_list_len free_list "
        "free_list_len input_ids pre_ids step_idx -next_tokens first_token_ids accept_num block_size "
        "-encoder_decoder_block_num max_draft_tokens"
    )
    return {
        "speculate_step_system_cache": [
            ArgumentList(ours.speculate_step_paddle, f"{head} ori_seq_lens_decoder {tail}")
        ],
    } | _named(
        ArgumentList(ours.speculate_step_paddle, f"{head} {tail}"),
        ArgumentList(
            ours.speculate_schedule_cache,
            f"draft_tokens block_tables stop_flags prompt_lens {_LENGTHS} step_seq_lens_decoder "
            "step_draft_tokens step_seq_lens_this_time accept_num accept_tokens is_block_step not_need_stop "
            "stop_nums block_size max_draft_tokens",
            variables={"stops_all": "PREFILL_NODE_ONE_STEP_STOP_V1"},
        ),
    )


def functions(*, is_xpu: bool) -> dict[str, Function]:
    lists = _ending() | _scheduling()
    for family in (_drafting, _verifying, _updating, _packing, _gathering):
        lists |= family(is_xpu)
    return {name: Function(name, *lists[name]) for name in sorted(lists)}


def missing(name: str) -> AttributeError:
    return AttributeError(
        f"TensorGraft does not provide FastDeploy's {name}; it has only the speculative-decoding operators"
    )
