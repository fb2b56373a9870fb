"""Version 1 of the speculative-decoding operators, as plain loops."""

import numpy as np


def draft_model_postprocess(drafts, this_time, encoder, stopped):
    for b in range(len(drafts)):
        if stopped[b]:
            this_time[b] = 0
        elif encoder[b] == 0:
            this_time[b] = (drafts[b] != -1).sum()


def draft_model_preprocess(*arrays, truncate_first_token):
    drafts, ids, stopped, this_time, encoder, decoder, step, running, dropped, accepted, count = arrays[:11]
    base_this_time, base_decoder, base_step, base_stopped, base_drafts = arrays[11:]
    base_drafts[:, 1:] = -1
    for b in range(len(drafts)):
        if base_stopped[b] or dropped[b]:
            stopped[b], this_time[b], encoder[b], decoder[b] = True, 0, 0, 0
            continue
        if encoder[b] > 0:
            at = encoder[b] - 1 if truncate_first_token else encoder[b]
            ids[b, at], this_time[b] = accepted[b, 0], at + 1
        else:
            if stopped[b]:
                decoder[b] = base_decoder[b] - count[b] + (not truncate_first_token)
                step[b] = base_step[b] - count[b]
            else:
                decoder[b] -= base_this_time[b] - 2
                step[b] -= base_this_time[b] - 2
            drafts[b, : count[b]], this_time[b] = accepted[b, : count[b]], count[b]
        stopped[b] = False
    running[0] = not stopped.all()


def draft_model_update(*arrays, max_seq_len, substep):
    tokens, drafts, pre_ids, this_time, encoder, decoder, step, offsets, stopped, running = arrays[:10]
    limit, ends, base_drafts = arrays[10:]
    for b in range(len(drafts)):
        token, start = -1, b * max_seq_len - offsets[b]
        if not stopped[b]:
            if encoder[b] > 0:
                token, decoder[b], encoder[b], step[b] = (
                    tokens[start],
                    decoder[b] + encoder[b],
                    0,
                    step[b] + 1,
                )
            else:
                token = tokens[start + this_time[b] - 1]
                decoder[b] += this_time[b]
                step[b] += this_time[b]
            if token in ends:
                stopped[b] = True
            elif step[b] >= limit[b]:
                stopped[b], token = True, ends[0]
            pre_ids[b, step[b] - 1] = token
        drafts[b, 0] = base_drafts[b, substep + 1] = token
        this_time[b] = not stopped[b]
    running[0] = not stopped.all()


def _continuation(prompt, new, longest):
    for n in range(min(longest, len(new)), 0, -1):
        for text in (prompt, new):
            for at in range(len(text) - n):
                if text[at : at + n] == new[-n:]:
                    return text[at + n :]
    return []


def ngram_match(*arrays, max_ngram_size, max_draft_tokens, token_budget):
    ids, lengths, pre_ids, step, wanted, drafts, this_time, encoder, decoder, limit = arrays
    token_budget -= encoder.sum() + ((encoder == 0) & (decoder > 0)).sum()
    for b in np.flatnonzero(encoder == 0):
        this_time[b] = 0
        if decoder[b] > 0:
            most = min(wanted[b], max_draft_tokens, drafts.shape[1] - 1, limit[b] - step[b] - 1, token_budget)
            found = _continuation(list(ids[b, : lengths[b]]), list(pre_ids[b, : step[b]]), max_ngram_size)
            found = found[: max(most, 0)]
            drafts[b, 1 : 1 + len(found)], this_time[b] = found, 1 + len(found)
            token_budget -= len(found)


def top_p_candidates(probs, top_p, padding, *, candidates_len, max_seq_len):
    scores, tokens = (np.zeros((len(probs), candidates_len), dtype) for dtype in (np.float32, np.int64))
    lengths = np.zeros(len(probs), np.int32)
    for t, row in enumerate(probs):
        total = np.float32(0)
        for i, token in enumerate(np.argsort(-row, kind="stable")[:candidates_len]):
            scores[t, i], tokens[t, i], lengths[t] = row[token], token, i + 1
            total += row[token]
            if total >= top_p[(t + padding[t]) // max_seq_len]:
                break
    return scores, tokens, lengths


def speculate_verify(*arrays, max_seq_len, verify_window, benchmark_mode, accept_all_drafts):
    accepted, count, step, stopped, encoder, drafts, this_time, candidates, _, limit, ends = arrays[:11]
    blocked, offsets, lengths = arrays[11:]
    for b in np.flatnonzero(~stopped & ~blocked):
        start = b * max_seq_len - offsets[b]
        proposals = [] if encoder[b] > 0 or benchmark_mode else list(drafts[b, 1 : this_time[b]])
        taken = []
        for i, token in enumerate(proposals):
            if accept_all_drafts or token in candidates[start + i, : lengths[start + i]]:
                taken.append(token)
                continue
            after = proposals[i + 1 : i + 1 + verify_window]
            agrees = after == list(candidates[start + i + 1 : start + i + 1 + len(after), 0])
            if len(after) == verify_window > 0 and token == candidates[start + i, 1] and agrees:
                taken += [token, *after]
            break
        for i, token in enumerate([*taken, candidates[start + len(taken), 0]]):
            step[b] += 1
            accepted[b, i], count[b] = ends[0] if step[b] >= limit[b] else token, i + 1
            if accepted[b, i] in ends:
                stopped[b] = True
                break


def speculate_update(
    encoder, decoder, running, drafts, budget, accepted, count, stopped, this_time, blocked, most
):
    for b in np.flatnonzero(~blocked):
        if encoder[b] > 0:
            decoder[b], encoder[b] = decoder[b] + encoder[b], 0
        else:
            decoder[b] += count[b]
            if this_time[b] > 1 and count[b] == this_time[b]:
                budget[b] = min(budget[b] + 2, drafts.shape[1] - 1)
            elif this_time[b] > 1:
                budget[b] = max(budget[b] - 1, 1)
        if count[b] > 0:
            drafts[b, 0] = accepted[b, count[b] - 1]
        if stopped[b]:
            decoder[b] = 0
    running[0] = stopped.sum() < most[0]


def speculate_set_stop_value_multi_seqs(accepted, count, pre_ids, step, stopped, sequences, lengths, ends):
    for b in np.flatnonzero(~stopped):
        stops = [list(sequence[:n]) for sequence, n in zip(sequences[b], lengths[b]) if n > 0]
        for at in range(count[b]):
            text = [*pre_ids[b, : step[b] - count[b]], *accepted[b, :at]]
            if any(text[-len(stop) :] == stop for stop in stops):
                accepted[b, at], count[b], stopped[b] = ends[0], at + 1, True
                break
