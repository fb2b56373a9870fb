"""Random serving batches for each speculative-decoding operator, and what the plain loops make of them."""

from types import SimpleNamespace

import numpy as np
import speculative_loops as loops

import tensorgraft as tg
from tensorgraft import speculative

NAMES = [name for name, value in vars(speculative).items() if isinstance(value, tg.Operator)]
WIDTH, MAX_SEQ_LEN, BLOCK = 5, 12, 2
FLAG, RARE = [0, 1], [0, 0, 0, 1]
ATTRIBUTES = {
    "max_seq_len": [MAX_SEQ_LEN], "block_size": [BLOCK], "think_end_id": [1], "line_break_id": [9],
    "substep": [0, 3], "num_model_step": [1, 3], "max_draft_token": [1, 3], "actual_draft_token_num": [1, 3],
    "max_ngram_size": [1, 3], "min_ngram_size": [1, 2], "max_draft_tokens": [2, 4], "token_budget": [60, 999],
    "candidates_len": [1, 3, 9], "verify_window": [0, 1, 2], "verify_strategy": [0, 0, 1, 2],
    "fixed_draw": [1], "seed": [0],
    **dict.fromkeys(["truncate_first_token", "kvcache_scheduler_v1", "records_all", "enable_topp",
                     "keeps_all", "feeds_stopped_rows", "is_naive_mode", "splitwise_role_is_decode"], FLAG),
}  # fmt: skip


def _state(rng, live, slots):
    """Few distinct tokens, so that matches are common. Each row has WIDTH packed positions."""

    def ints(dtype, low, high, *axes, count=slots):
        return rng.integers(low, high + 1, (count, *axes)).astype(dtype)

    def rare(dtype, high):
        return (ints(int, 1, high) * (rng.random(slots) < 0.25)).astype(dtype)

    def eighths(count, *axes, low=0):
        return ints("f", low, 8, *axes, count=count) / 8

    def each(names, make, *arguments, **named):
        return {name: make(*arguments, **named) for name in names.split()}

    tokens, rows = live * WIDTH, np.arange(slots, dtype="i")
    state = {
        **each("draft_tokens step_draft_tokens base_model_draft_tokens accept_tokens",
               ints, "l", 0, 2, WIDTH),
        **each("pre_ids token_ids_all", ints, "l", 0, 3, 32),
        **each("step_idx base_model_step_idx", ints, "l", WIDTH, 11),
        **each("input_ids_len prompt_lens cur_len min_len min_tokens first_token_ids", ints, "l", 0, 9),
        **each("stop_flags base_model_stop_flags batch_drop is_block_step base_model_is_block_step",
               rare, bool, 1),
        **each("seq_lens_encoder base_model_seq_lens_encoder seq_lens_encoder_record", rare, "i", WIDTH),
        **each("accept_num base_model_seq_lens_this_time last_seq_lens_this_time", ints, "i", 1, WIDTH),
        **each("seq_lens_decoder base_model_seq_lens_decoder seq_lens_decoder_record mask_rollback "
               "step_seq_lens_decoder step_seq_lens_this_time next_token_num batch_token_num "
               "ori_seq_lens_decoder", ints, "i", 0, 9),
        **each("draft_token_num actual_draft_token_nums recompute_token_num ori_seq_lens_encoder",
               ints, "i", 0, WIDTH),
        **each("inter_next_tokens next_tokens token_ids", ints, "l", 0, 9, count=tokens),
        **each("end_ids end_tokens", ints, "l", 2, 6, count=2),
        **each("topp top_p penalty_scores frequency_scores presence_scores temperatures",
               eighths, slots, low=1),
        **each("logits draft_logits target_logits first_token_logits", eighths, tokens, 7, low=-8),
        **{name: np.arange(slots + 1, dtype="i") * WIDTH
           for name in ("cu_seqlens_q_output", "cu_next_token_offset", "cu_batch_token_offset")},
        "seq_lens_this_time": ints("i", 1, WIDTH, count=live),
        "input_ids": ints("l", 0, 3, MAX_SEQ_LEN + 8),
        "max_dec_len": ints("l", 6, 20),
        "not_need_stop": ints(bool, 0, 1, count=1),
        "stop_nums": ints("l", 0, slots, count=1),
        "output_cum_offsets": rows * (MAX_SEQ_LEN - WIDTH),
        "cum_offsets": rows * (MAX_SEQ_LEN - WIDTH),
        "output_padding_offset": np.arange(tokens, dtype="i") // WIDTH * (MAX_SEQ_LEN - WIDTH),
        "sampled_token_ids": ints("l", 0, 2, 1, count=tokens),
        "verify_tokens": ints("l", 0, 2, 3, count=tokens),
        "verify_scores": eighths(tokens, 3) / 8,
        "actual_candidate_len": ints("i", 0, 2, count=tokens),
        "probs": eighths(tokens, 7) / 4,
        "hidden_states": eighths(tokens + WIDTH, 3),
        "reasoning_status": rare("i", 2),
        "max_think_lens": ints("i", -1, 11),
        "max_reply_lens": ints("i", -1, 3),
        "limit_status": ints("i", 0, 5) * ints("i", 0, 1),
        "inject_token_ids": ints("l", 20, 29, count=rng.integers(4)),
        "bad_tokens": ints("l", -1, 8, 2) if rng.integers(2) else ints("l", -1, 8, count=2),
        "block_tables": ints("i", -1, 1, 6),
    }  # fmt: skip
    sequences = (slots, 2) if rng.integers(2) else (2,)
    state["stop_seqs"] = rng.integers(0, 3, (*sequences, 3))
    state["stop_seqs_len"] = rng.integers(-1, 4, sequences).astype("i")
    return state


def _cache(rng, state, live):
    """Each row has a block for its prompt and perhaps more, but a paused row has given those back."""
    slots = len(state["stop_flags"])
    used, paused = rng.integers(0, 4, slots).astype("i"), state["is_block_step"]
    if rng.integers(2):  # No row that has ended gives blocks back, so they run short.
        used[state["stop_flags"] & ~paused] = 0
    table = np.arange(slots * 10, dtype="i").reshape(slots, 10)
    table[np.arange(10) > np.where(paused, 0, used)[:, None]] = -1
    state["stop_flags"] |= paused
    state["seq_lens_this_time"][paused[:live]] = 0
    waiting = np.flatnonzero(paused[:live])
    return {
        "block_tables": table,
        "encoder_block_lens": np.ones(slots, "i"),
        "used_list_len": used,
        "seq_lens_decoder": np.maximum(used * BLOCK - rng.integers(1, 4, slots), 0).astype("i"),
        "free_list": np.arange(slots * 10 + 1, dtype="i") + 10**6,
        "free_list_len": np.int32([1 + ((used == 0) & ~state["stop_flags"])[:live].sum()]),
        "step_block_list": np.int32([*waiting, *[-1] * (slots - len(waiting))]),
        "step_lens": np.int32([len(waiting)]),
        **{name: np.full(slots, -1, "i") for name in ("recover_block_list", "need_block_list")},
        **{name: np.int32([0]) for name in ("recover_lens", "need_block_len")},
    }


def case(name, live=40, seed=0):
    """The operator, its arrays by name, and its attributes."""
    op, rng = getattr(speculative, name), np.random.default_rng(seed)
    state = _state(rng, live, live + seed % 3)
    this_time = state["seq_lens_this_time"]
    if name.startswith(("eagle", "naive", "hybrid")) or "_get_" in name or "pre_process" in name:
        this_time[rng.random(live) < 0.2] = 0
    if "self_hidden" in name or "records" in name:
        state["step_idx"], state["base_model_step_idx"] = state["step_idx"] % 3, state["step_idx"] % 4
    if "token_num" in op.inputs:
        longest = MAX_SEQ_LEN if "output" in name else state["input_ids"].shape[1]
        state["cum_offsets"] = np.cumsum(longest - this_time, dtype="i")
        state |= {"seq_lens_output": this_time, "token_num": np.int64([this_time.sum()])}
    if "penalty" in name:
        state["pre_ids"][rng.random(state["pre_ids"].shape) < 0.1] = -1
        state["cur_len"] -= 1
    if "free_list" in op.inputs:
        state |= _cache(rng, state, live)
    optional = op.inputs[op._required :] if seed % 2 and name != "verify_draft_tokens" else ()
    attributes = {key: int(rng.choice(ATTRIBUTES.get(key, RARE if seed else [0]))) for key in op.attributes}
    if name == "speculate_verify":
        optional = () if seed % 4 == 3 else ["sampled_token_ids"]
    return op, {key: state[key] for key in op.inputs if key not in optional}, attributes


def expected_of(op, arrays, attributes):
    """The results, and then the updated arrays. The loops compute floats in float32."""
    floats = [array.dtype for array in arrays.values() if array.dtype.kind in "fV"]
    copies = {
        key: array.astype("f" if array.dtype in floats else array.dtype) for key, array in arrays.items()
    }
    state = SimpleNamespace(**dict.fromkeys(op.inputs) | copies | attributes, floats=floats)
    results = getattr(loops, op.name)(state) or []
    with np.errstate(over="ignore"):
        return [
            x.astype(floats[0]) if x.dtype == "f" else x for x in [*results, *map(copies.get, op.updates)]
        ]


def assert_same(found, expected, label=""):
    for index, (a, b) in enumerate(zip(found, expected, strict=True)):
        assert (a.dtype, a.shape) == (b.dtype, b.shape), f"output {index}, {label}"
        if a.dtype.kind in "fV":
            np.testing.assert_allclose(np.float32(a), np.float32(b), 1e-6, err_msg=f"output {index}, {label}")
        else:
            np.testing.assert_array_equal(a, b, f"output {index}, {label}")
