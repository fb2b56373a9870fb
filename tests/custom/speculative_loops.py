"""The speculative-decoding operators as plain loops, written from docs/speculative-operators.md.

Each takes an object with the arrays and the attributes, updates the arrays, and returns the results.
"""

import numpy as np
import speculative_version_1_loops as version_1

FIXED_DRAW = np.float32(2947667278772165694 / 2**64)  # The first number of MT19937-64 with the seed 0.


def _live(s):
    return range(len(s.seq_lens_this_time))


def _running(s):
    return [b for b in _live(s) if not s.stop_flags[b]]


def _halt(s, b):
    s.stop_flags[b] = True
    s.seq_lens_this_time[b] = s.seq_lens_encoder[b] = s.seq_lens_decoder[b] = 0


def _accepted(s, b):
    return s.accept_tokens[b, : s.accept_num[b]]


def _put(row, last, tokens):
    row[last + 1 - len(tokens) : last + 1] = tokens


def _start(s, b):
    return b * s.max_seq_len - s.output_cum_offsets[b]


def _first_token(s, b, truncate):
    s.seq_lens_this_time[b], s.stop_flags[b] = s.seq_lens_encoder[b] + (not truncate), False
    s.input_ids[b, s.seq_lens_this_time[b] - 1] = s.accept_tokens[b, 0]


def _feed(s, b, decoder, step):
    s.seq_lens_decoder[b], s.step_idx[b], s.stop_flags[b] = decoder, step, False
    s.draft_tokens[b, : s.accept_num[b]], s.seq_lens_this_time[b] = _accepted(s, b), s.accept_num[b]
    _put(s.pre_ids[b], s.base_model_step_idx[b] - 1, _accepted(s, b))


def draft_model_postprocess(s):
    drafts = s.draft_tokens[: len(_live(s))]
    version_1.draft_model_postprocess(drafts, s.seq_lens_this_time, s.seq_lens_encoder, s.stop_flags)


def draft_model_preprocess(s):
    for b in _live(s):
        if s.splitwise_prefill:
            _first_token(s, b, s.truncate_first_token) if s.seq_lens_encoder[b] else _halt(s, b)
            continue
        s.base_model_draft_tokens[b, 1:] = -1
        if s.base_model_stop_flags[b] and s.base_model_is_block_step[b]:
            (s.is_block_step if s.kvcache_scheduler_v1 else s.batch_drop)[b] = True
        if s.base_model_stop_flags[b] or s.batch_drop[b]:
            _halt(s, b)
        elif s.seq_lens_encoder[b]:
            s.pre_ids[b, 0] = s.accept_tokens[b, 0]
            _first_token(s, b, s.truncate_first_token)
        else:
            s.is_block_step[b] &= not s.kvcache_scheduler_v1 or s.base_model_is_block_step[b]
            if s.stop_flags[b]:
                back = s.base_model_seq_lens_this_time[b]
                _feed(s, b, s.base_model_seq_lens_decoder[b] - back, s.base_model_step_idx[b] - back)
                continue
            back = s.num_model_step - 1
            if hasattr(s, "mask_rollback"):
                back, s.recompute_token_num[b] = s.recompute_token_num[b], back
                s.mask_rollback[b] += back
            _feed(s, b, s.seq_lens_decoder[b] - back, s.step_idx[b] - back)
    s.not_need_stop[0] = bool(_running(s))


draft_model_preprocess_with_rollback = draft_model_preprocess


def draft_model_preprocess_within_limit(s):
    for b, step in zip(_live(s), s.base_model_step_idx):
        s.base_model_draft_tokens[b, 1:] = -1
        if s.base_model_stop_flags[b] or (
            not s.splitwise_prefill and step + s.num_model_step >= s.max_dec_len[b]
        ):
            _halt(s, b)
            s.step_idx[b] = 0
        elif s.seq_lens_encoder[b]:
            _first_token(s, b, True)
            s.pre_ids[b, 0], s.step_idx[b] = s.accept_tokens[b, 0], step - 1
        else:
            _feed(s, b, s.base_model_seq_lens_decoder[b] - s.accept_num[b], step - s.accept_num[b])
    s.not_need_stop[0] = bool(_running(s))


def draft_model_preprocess_from_records(s):
    s.not_need_stop[0] = False
    for b, step, prompt, count in zip(
        _live(s), s.base_model_step_idx, s.seq_lens_encoder_record, s.accept_num
    ):
        starts = step == 1 and prompt > 0
        if not s.splitwise_prefill:
            s.base_model_draft_tokens[b, 1:] = -1
            s.batch_drop[b] |= s.base_model_stop_flags[b] and s.base_model_is_block_step[b]
        if not starts if s.splitwise_prefill else s.base_model_stop_flags[b] or s.batch_drop[b]:
            _halt(s, b)
            continue
        s.not_need_stop[0] |= step != 0
        if step == 0:
            s.seq_lens_this_time[b] = 0
        elif starts:
            s.seq_lens_encoder[b], s.seq_lens_encoder_record[b] = prompt, -1
            _first_token(s, b, s.truncate_first_token)
            if not s.splitwise_prefill:
                s.seq_lens_decoder[b], s.seq_lens_decoder_record[b] = s.seq_lens_decoder_record[b], 0
        elif count > s.max_draft_token:
            s.draft_tokens[b, 1], s.seq_lens_this_time[b] = s.accept_tokens[b, s.max_draft_token], 2
        else:
            s.seq_lens_decoder[b] -= s.max_draft_token - count
            s.step_idx[b] -= s.max_draft_token - count
            if s.stop_flags[b]:
                s.seq_lens_decoder[b], s.step_idx[b] = s.base_model_seq_lens_decoder[b], step
            s.draft_tokens[b, 0], s.seq_lens_this_time[b], s.stop_flags[b] = _accepted(s, b)[-1], 1, False


def draft_model_update(s):
    for b, count in enumerate(s.seq_lens_this_time):
        s.draft_tokens[b, 0] = s.base_model_draft_tokens[b, s.substep + 1] = -1
        if not s.stop_flags[b]:
            decodes = s.seq_lens_decoder[b] > 0 and s.seq_lens_encoder[b] == 0
            new = s.inter_next_tokens.ravel()[_start(s, b) :][: count if decodes else 1]
            s.step_idx[b] += len(new)
            s.seq_lens_decoder[b] += count if decodes else s.seq_lens_encoder[b]
            _put(s.pre_ids[b], s.step_idx[b] if decodes else 1, new if s.records_all else new[-1:])
            s.draft_tokens[b, 0] = s.base_model_draft_tokens[b, s.substep + 1] = new[-1]
            s.stop_flags[b] = new[-1] in s.end_ids or s.stops_all
            if not s.stop_flags[b] and s.step_idx[b] >= s.max_dec_len[b]:
                s.draft_tokens[b, count - 1] = s.base_model_draft_tokens[b, s.substep + 1] = s.end_ids[0]
                s.stop_flags[b] = True
        s.seq_lens_this_time[b], s.seq_lens_encoder[b] = not s.stop_flags[b], 0
    s.not_need_stop[0] = bool(_running(s))


def draft_model_set_value_by_flags(s):
    for b in _running(s):
        _put(s.pre_ids[b], s.step_idx[b], s.draft_tokens[b, : s.seq_lens_this_time[b]])
        s.seq_lens_this_time[b] = 1


def _propose(s, b, most, later, shortest):
    own, step = s.seq_lens_this_time[b], s.step_idx[b]
    spare = s.token_budget - s.seq_lens_this_time[: b + 1].sum() - later
    most = min(most, spare, s.max_dec_len[b] - step - 1, s.draft_tokens.shape[1] - own)
    for n in range(min(s.max_ngram_size, step), shortest - 1, -1) if spare > 1 and most > 0 else ():
        for text in (s.input_ids[b, : s.input_ids_len[b]].tolist(), s.pre_ids[b, :step].tolist()):
            for at in range(len(text) - n):
                if text[at : at + n] == s.pre_ids[b, step - n + 1 : step + 1].tolist():
                    found = text[at + n :][:most]
                    s.draft_tokens[b, own : own + len(found)] = found
                    s.seq_lens_this_time[b] += len(found)
                    return


def ngram_match(s):
    prefill = s.seq_lens_encoder[_live(s)] > 0
    decoding = ~prefill & (s.seq_lens_decoder[_live(s)] > 0)
    for b in np.flatnonzero(~prefill):
        s.seq_lens_this_time[b] = decoding[b]
        if decoding[b]:
            _propose(s, b, s.draft_token_num[b], prefill.sum() + decoding[b + 1 :].sum(), 1)


def hybrid_mtp_ngram(s):
    later = (s.seq_lens_decoder[_live(s)] > 0).sum()
    for b, own in enumerate(s.seq_lens_this_time):
        if 0 < own <= s.max_draft_tokens and s.max_dec_len[b] > s.step_idx[b] + 1:
            later -= 1
            _propose(s, b, s.max_draft_tokens + 1 - own, later, s.min_ngram_size)


def top_p_candidates(s):
    options = {"candidates_len": s.candidates_len, "max_seq_len": s.max_seq_len}
    return version_1.top_p_candidates(s.probs, s.top_p, s.output_padding_offset, **options)


def speculate_get_token_penalty_multi_scores(s):
    for t, line in enumerate(s.logits):
        b = (t + s.output_padding_offset[t]) // s.max_seq_len
        history = [*s.pre_ids[b], -1] if s.cur_len[b] >= 0 else [-1]
        times = np.float32(np.bincount(np.int64(history[: history.index(-1)]), minlength=len(line)))
        if s.cur_len[b] >= 0 and s.cur_len[b] + t - _start(s, b) < s.min_len[b]:
            line[s.end_ids] = -1e4 if s.floats[0] == np.float16 else -1e10
        lowered = np.where(line < 0, line * s.penalty_scores[b], line / s.penalty_scores[b])
        line[:] = np.where(times > 0, lowered - times * s.frequency_scores[b] - s.presence_scores[b], line)
        line /= s.temperatures[b]
        bad = s.bad_tokens[b] if s.bad_tokens.ndim == 2 else s.bad_tokens
        line[bad[(bad >= 0) & (bad < len(line))]] = -1e10


def _passing(s, at, proposals, sampled, only_best=False):
    """1 if the next proposal passes, minus their count if a runner-up and its window do, and else 0."""
    if sampled or only_best:
        return int(proposals[0] == (s.sampled_token_ids if sampled else s.verify_tokens)[at, 0])
    if proposals[0] in s.verify_tokens[at, : s.actual_candidate_len[at]]:
        return 1
    wanted = [s.verify_tokens[at, 1], *s.verify_tokens[at + 1 : at + 1 + s.verify_window, 0]]
    fits = len(proposals) > s.verify_window and proposals[: len(wanted)] == wanted
    return -len(wanted) if fits else 0


def _target(s, b, at, sampled, draws):
    if sampled:
        return s.sampled_token_ids[at, 0]
    reached = np.cumsum(s.verify_scores[at, : s.actual_candidate_len[at]]) >= FIXED_DRAW * s.topp[b]
    return s.verify_tokens[at, reached.argmax() if draws and reached.any() else 0]


def speculate_verify(s):
    sampled = s.sampled_token_ids is not None

    def add(b, tokens):
        first = s.accept_num[b]
        s.accept_num[b] += len(tokens)
        s.step_idx[b] += len(tokens)
        for i, token in enumerate(tokens, first):
            s.accept_tokens[b, i] = s.end_tokens[0] if s.step_idx[b] >= s.max_dec_len[b] else token
            if s.accept_tokens[b, i] in s.end_tokens:
                s.stop_flags[b] = True
                break

    for b in (b for b in _running(s) if not s.is_block_step[b]):
        left = (
            []
            if s.seq_lens_encoder[b] or s.benchmark_mode
            else [*s.draft_tokens[b, 1 : s.seq_lens_this_time[b]]]
        )
        s.accept_num[b], count = 0, 1
        while left and count == 1 and not s.stop_flags[b]:
            count = s.accept_all_drafts or _passing(
                s, _start(s, b) + s.accept_num[b], left, sampled, s.use_topk
            )
            add(b, left[: abs(count)])
            s.step_idx[b] -= count < 0 and s.stop_flags[b]
            left = left[1:]
        if not s.stop_flags[b]:
            add(b, [_target(s, b, _start(s, b) + s.accept_num[b], sampled, s.enable_topp)])
            s.stop_flags[b] |= bool(s.stops_all)


def _until_end(s, b, tokens):
    """The tokens up to an end token or the limit, and whether there was one."""
    for i, token in enumerate(tokens):
        if token in s.end_tokens or s.step_idx[b] + i + 1 >= s.max_dec_len[b]:
            return [*tokens[:i], token if token in s.end_tokens else s.end_tokens[0]], True
    return tokens, False


def verify_draft_tokens(s):
    s.accept_num[_live(s)] = 0
    for b in (b for b in _running(s) if not s.is_block_step[b]):
        skips = s.reject_all or s.seq_lens_encoder[b] or s.reasoning_status[b] == 1
        proposals, at, n = (
            [] if skips else [*s.draft_tokens[b, 1 : s.seq_lens_this_time[b]]],
            s.cu_seqlens_q_output[b],
            0,
        )
        while proposals[n:] and (
            count := s.accept_all or _passing(s, at + n, proposals[n:], s.verify_strategy)
        ):
            n += abs(count)
        tokens, _ = _until_end(s, b, [*proposals[:n], _target(s, b, at + n, s.verify_strategy, True)])
        s.accept_tokens[b, : len(tokens)], s.accept_num[b] = tokens, len(tokens)


def _advance(s, b):
    decodes = not s.stop_flags[b] and not s.seq_lens_encoder[b]
    s.seq_lens_decoder[b] += s.accept_num[b] if decodes else s.seq_lens_encoder[b]
    s.seq_lens_encoder[b] = 0
    return (s.seq_lens_this_time[b] - s.accept_num[b]) * decodes


def speculate_update(s):
    rows = [b for b in _live(s) if not s.is_block_step[b]]
    for b in rows:
        if not s.seq_lens_encoder[b] and s.seq_lens_this_time[b] > 1:
            budget = s.actual_draft_token_nums[b]
            grown = min(budget + 2, s.draft_tokens.shape[1] - 1)
            s.actual_draft_token_nums[b] = grown if s.accept_num[b] - 1 == budget else max(budget - 1, 1)
        rollback = _advance(s, b)
        if hasattr(s, "mask_rollback"):
            s.mask_rollback[b] = rollback
        elif s.stop_flags[b]:
            s.seq_lens_decoder[b] = 0
        if not s.stop_flags[b] or getattr(s, "feeds_stopped_rows", True):
            s.draft_tokens[b, 0] = _accepted(s, b)[-1]
    _count_stopped(s, rows)


speculate_update_v3 = speculate_update


def _count_stopped(s, rows):
    stopped = s.stop_flags[rows].sum() + len(s.stop_flags) - len(_live(s))
    s.not_need_stop[0] = stopped < (len(s.stop_flags) if s.stop_nums is None else s.stop_nums[0])


def speculate_set_value_by_flags_and_idx(s):
    for b in _running(s):
        if s.seq_lens_encoder[b] or s.seq_lens_decoder[b]:
            _put(s.pre_ids[b], s.step_idx[b], _accepted(s, b))


def speculate_set_value_after_prompt(s):
    for b in _live(s):
        if s.stop_flags[b]:
            s.accept_num[b] = s.seq_lens_decoder[b] = 0
        elif s.seq_lens_encoder[b] or s.seq_lens_decoder[b]:
            _put(s.token_ids_all[b, s.prompt_lens[b] :], s.step_idx[b], _accepted(s, b))


def speculate_clear_accept_nums(s):
    s.accept_num[s.seq_lens_decoder == 0] = 0


def unified_update_model_status(s):
    for b in _live(s):
        if s.stop_flags[b] or s.is_block_step[b]:
            s.stop_flags[b], s.seq_lens_decoder[b], s.seq_lens_this_time[b], s.accept_num[b] = True, 0, 0, 0
            continue
        tokens, ends = _until_end(s, b, [*_accepted(s, b)][: 1 if s.is_naive_mode else None])
        s.stop_flags[b] = ends or (s.prefill_one_step_stop and s.seq_lens_encoder[b] > 0)
        s.accept_tokens[b, : len(tokens)], s.accept_num[b], s.draft_tokens[b, 0] = (
            tokens,
            len(tokens),
            tokens[-1],
        )
        s.step_idx[b] += len(tokens)
        s.mask_rollback[b] = _advance(s, b)
        _put(s.token_ids_all[b], s.prompt_lens[b] + s.step_idx[b], tokens)
        if s.is_naive_mode:
            s.seq_lens_this_time[b] = not s.stop_flags[b]
    s.not_need_stop[0] = bool(_running(s))


def naive_update_model_status(s):
    runs = np.flatnonzero(s.seq_lens_this_time)
    s.accept_tokens[runs, 0] = s.next_tokens[s.cu_seqlens_q_output[runs + 1] - 1]
    s.accept_num[_live(s)] = s.seq_lens_this_time[:] = s.seq_lens_this_time > 0


def _stops(s, b):
    pairs = (
        zip(s.stop_seqs, s.stop_seqs_len)
        if s.stop_seqs.ndim == 2
        else zip(s.stop_seqs[b], s.stop_seqs_len[b])
    )
    return [[*stop[:n]] for stop, n in pairs if n > 0]


def _end_after(s, b, history, stop):
    for at in range(s.accept_num[b]):
        if [*history, *s.accept_tokens[b, :at]][-len(stop) :] == stop:
            s.accept_tokens[b, at], s.accept_num[b] = s.end_ids[0], at + 1
            return True
    return False


def speculate_set_stop_value_multi_seqs(s):
    for b in np.flatnonzero(~s.stop_flags):
        history = s.pre_ids[b, 1 : s.step_idx[b] - s.accept_num[b] + 1]
        s.stop_flags[b] = any(_end_after(s, b, history, stop) for stop in _stops(s, b))


def speculate_set_stop_value_after_prompt(s):
    for b in np.flatnonzero(~s.stop_flags):
        for stop in _stops(s, b):
            if s.step_idx[b] + s.accept_num[b] >= s.min_tokens[b]:
                _end_after(s, b, s.token_ids_all[b, s.prompt_lens[b] :][: s.step_idx[b]], stop)


def _limit(s, rows, replacement):
    for b in np.flatnonzero(rows):
        count = s.accept_num[b]
        for i, step in enumerate(range(s.step_idx[b] - count + 1, s.step_idx[b] + 1)):
            if (token := replacement(b, s.accept_tokens[b, i], step)) is not None:
                s.accept_tokens[b, i], s.accept_num[b], s.step_idx[b] = token, i + 1, step
                if hasattr(s, "seq_lens_decoder"):
                    s.seq_lens_decoder[b] -= count - 1 - i
                break


def speculate_limit_thinking_content_length_v1(s):
    def replacement(b, token, step):
        if s.limit_status[b] == 0 and (step >= s.max_think_lens[b] or token in s.end_ids):
            s.stop_flags[b] &= step >= s.max_think_lens[b]
            s.limit_status[b] = 2
            return s.think_end_id
        if token == s.think_end_id:
            s.limit_status[b] = max(s.limit_status[b], 2)
        return None

    _limit(s, s.max_think_lens >= 0, replacement)


def speculate_limit_thinking_content_length_v2(s):
    def replacement(b, token, step):
        over = step - s.max_think_lens[b]
        if s.limit_status[b] < 2 and over in range(4):
            s.limit_status[b] = [1, 1, 1, 3][over]
            return s.think_end_id if over == 1 else s.line_break_id
        if s.limit_status[b] == 2 or (s.limit_status[b], token) == (0, s.think_end_id):
            s.limit_status[b] = 3
        return None

    _limit(s, s.max_think_lens >= 0, replacement)


def speculate_limit_thinking_content_length(s):
    done = len(s.inject_token_ids) + 1

    def replacement(b, token, step):
        status = before = s.limit_status[b]
        most, new = s.max_think_lens[b], None
        if status == 0 and token == s.think_end_id:
            status = done
            s.max_reply_lens[b] += 2 * (s.max_reply_lens[b] >= 0)
        if status == 0 and most == 0:
            status = 1 + s.splitwise_role_is_decode
        if status == 0 and most > 0 and (step == most + 1 or (done > 1 and token in s.end_ids)):
            status = 1
        if most >= 0 and 0 < status < done:
            new, status = s.inject_token_ids[status - 1], status + 1
        if s.max_reply_lens[b] >= 0 and (status > done or before == done):
            status = max(status, done + 1) + 1
            if status > done + 1 + s.max_reply_lens[b]:
                new, status = s.end_ids[0], done + 1 + s.max_reply_lens[b]
        s.limit_status[b] = status
        return new

    _limit(s, ~s.stop_flags & ((s.max_think_lens >= 0) | (s.max_reply_lens >= 0)), replacement)


def _starts(lengths):
    return np.int32([0, *np.cumsum(lengths)])


def _rows(lengths):
    return np.repeat(np.arange(len(lengths), dtype="i"), lengths)


def _inputs(s):
    sources = [(s.input_ids if s.seq_lens_encoder[b] else s.draft_tokens)[b] for b in _live(s)]
    return np.int64([token for row, count in zip(sources, s.seq_lens_this_time) for token in row[:count]])


def speculate_get_seq_lens_output(s):
    return [np.where(s.seq_lens_encoder[_live(s)], np.minimum(s.seq_lens_this_time, 1), s.seq_lens_this_time)]


def speculate_get_output_padding_offset(s):
    before = np.int32([0, *s.cum_offsets])[:-1]
    return np.repeat(before, s.seq_lens_output), before


def speculate_get_padding_offset(s):
    before, lengths = np.int32([0, *s.cum_offsets])[:-1], s.seq_lens_this_time
    return _inputs(s), before, np.repeat(before, lengths), _rows(lengths), _starts(lengths)


def speculate_pre_process(s):
    lengths, (scored,) = s.seq_lens_this_time, speculate_get_seq_lens_output(s)
    rows = np.full(len(lengths) * s.draft_tokens.shape[1], -1, "i")
    rows[: scored.sum()] = _rows(scored)
    return _inputs(s), _rows(lengths), _starts(lengths), _starts(scored), rows, np.int32([scored.sum()])


def eagle_get_hidden_states(s):
    kept, at = [], 0
    for b, prompt, count in zip(_live(s), s.seq_lens_encoder, s.accept_num):
        if prompt:
            kept += range(at, at + prompt)
            at += prompt
        elif s.keeps_all or not s.base_model_seq_lens_encoder[b]:
            last = count if s.keeps_all else 1 + (count > s.actual_draft_token_num)
            kept += range(at, at + count)[-last:] if s.seq_lens_this_time[b] else []
            at += s.base_model_seq_lens_this_time[b]
    return [s.hidden_states[kept]]


def eagle_get_self_hidden_states(s):
    ends = np.cumsum(np.where(s.step_idx == 1, 1, s.last_seq_lens_this_time)[_live(s)])
    return [s.hidden_states[ends[s.seq_lens_this_time > 0] - 1]]


def eagle_gather_hidden_states(s):
    kept = s.hidden_states[np.cumsum(s.seq_lens_this_time)[s.seq_lens_this_time > 0] - 1]
    return np.pad(kept, [(0, len(_live(s)) - len(kept)), (0, 0)]), np.int32([len(kept)])


def speculate_rebuild_append_padding(s):
    padded = np.arange(len(s.output_padding_offset)) + s.output_padding_offset
    b = padded // s.max_seq_len
    states = s.hidden_states[padded - s.cum_offsets[b] + np.maximum(s.seq_lens_encoder[b] - 1, 0)]
    return [states * (s.seq_lens_encoder + s.seq_lens_decoder > 0)[b, None]]


def speculate_get_logits(s):
    prefill, count = s.seq_lens_encoder[_live(s)] > 0, len(_live(s))
    s.next_token_num[:count] = read = np.where(prefill, 1, s.seq_lens_this_time)
    s.batch_token_num[:count] = read + prefill
    s.cu_next_token_offset[: count + 1], s.cu_batch_token_offset[: count + 1] = (
        _starts(read),
        _starts(read + prefill),
    )
    lines = np.insert(
        s.logits[: read.sum()], _starts(read)[:-1][prefill], s.first_token_logits[:count][prefill], 0
    )
    s.draft_logits[: len(lines)] = lines


def speculate_insert_first_token(s):
    for b, start, at in zip(_live(s), s.cu_next_token_offset, s.cu_batch_token_offset):
        new = s.next_tokens[start:]
        new = [s.accept_tokens[b, 0], new[0]] if s.seq_lens_encoder[b] else new[: s.seq_lens_this_time[b]]
        s.token_ids[at : at + len(new)] = new


def speculate_get_target_logits(s):
    for b, start, at in zip(_live(s), s.cu_seqlens_q_output, s.cu_batch_token_offset):
        count = 1 if s.seq_lens_encoder[b] else s.accept_num[b]
        s.target_logits[at : at + count] = s.logits[start : start + count]
        if hasattr(s, "token_ids"):
            s.token_ids[at : at + count] = s.accept_tokens[b, :count]


speculate_get_accept_tokens_and_logits = speculate_get_target_logits


def _lacks_block(s, b, tokens):
    return s.block_tables[b, (s.seq_lens_decoder[b] + tokens) // s.block_size :][:1].tolist() == [-1]


def _pause(s, b):
    s.stop_flags[b] = s.is_block_step[b] = True
    s.seq_lens_this_time[b] = s.seq_lens_decoder[b] = s.accept_num[b] = 0


def speculate_schedule_cache(s):
    for b in _running(s):
        if s.seq_lens_decoder[b] < s.prompt_lens[b] or s.stops_all:
            _halt(s, b)
            s.accept_num[b] = 0
        elif _lacks_block(s, b, 2 * s.max_draft_tokens + 2):
            s.step_seq_lens_this_time[b], s.step_seq_lens_decoder[b] = (
                s.seq_lens_this_time[b],
                s.seq_lens_decoder[b],
            )
            s.step_draft_tokens[b], s.accept_tokens[b] = s.draft_tokens[b], -1
            _pause(s, b)
    _count_stopped(s, _live(s))


def speculate_step_paddle(s):
    used, ahead = s.used_list_len, s.max_draft_tokens + 1

    def own(b):
        return s.block_tables[b, s.encoder_block_lens[b] :][: used[b]]

    def give_back(b):
        s.free_list[s.free_list_len[0] :][: used[b]], own(b)[:] = own(b), -1
        s.free_list_len[0] += used[b]

    def take(count):
        s.free_list_len[0] -= count
        return s.free_list[s.free_list_len[0] :][:count][::-1]

    ended = [b for b in _live(s) if s.stop_flags[b] and not s.is_block_step[b]]
    needy = [b for b in _running(s) if s.seq_lens_this_time[b] and _lacks_block(s, b, ahead)]
    for b in ended:
        give_back(b)
        s.first_token_ids[b], s.encoder_block_lens[b], used[b] = (
            -1,
            s.encoder_block_lens[b] * (not used[b]),
            0,
        )
    while len(needy) > s.free_list_len[0]:
        b = (used * ~s.is_block_step)[_live(s)].argmax()
        give_back(b)
        _pause(s, b)
        s.step_block_list[s.step_lens[0]], needy = b, [row for row in needy if row != b]
        s.step_lens[0] += 1
    for b in needy:
        s.block_tables[b, (s.seq_lens_decoder[b] + ahead) // s.block_size], used[b] = take(1)[0], used[b] + 1
    if s.step_lens[0] and s.free_list_len[0] > used[b := s.step_block_list[s.step_lens[0] - 1]]:
        s.step_lens[0] -= 1
        s.step_block_list[s.step_lens[0]], s.recover_block_list[0], used[b] = -1, b, used[b] + 1
        own(b)[:] = take(used[b])
        s.stop_flags[b] = s.is_block_step[b] = False
        s.seq_lens_this_time[b] = s.seq_lens_encoder[b] = total = s.ori_seq_lens_encoder[b] + s.step_idx[b]
        s.input_ids[b, 0] = s.first_token_ids[b]
        _put(s.input_ids[b], total - 1, s.pre_ids[b, 1 : s.step_idx[b] + 1])
        if s.ori_seq_lens_decoder is not None:
            s.seq_lens_decoder[b] = s.ori_seq_lens_decoder[b]
