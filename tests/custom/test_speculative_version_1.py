"""Graphs that import version 1 of tensorgraft.speculative keep its meanings."""

from pathlib import Path

import numpy as np
import onnx
import pytest
import speculative_version_1_loops as loops

import tensorgraft as tg
from harness import check_op, op_model, run
from tensorgraft import _native, speculative
from tensorgraft.speculative import DOMAIN

WIDTH, MAX_SEQ_LEN = 5, 9


def rows(dtype, low, high, *axes):
    return (dtype, ["batch", *axes], (low, high))


def sometimes(dtype, high):
    """Zero in most rows."""
    return lambda rng, n: (rng.integers(1, high + 1, n["batch"]) * (rng.random(n["batch"]) < 0.25)).astype(
        dtype
    )


def packed(dtype, low, high, *axes):
    """WIDTH tokens for each row."""
    return lambda rng, n: rng.integers(low, high + 1, (n["batch"] * WIDTH, *axes)).astype(dtype)


# Few distinct tokens, so that matches are common.
RECIPES = {
    "draft_tokens": rows("int64", 0, 2, WIDTH),
    "base_model_draft_tokens": rows("int64", 0, 2, WIDTH),
    "accept_tokens": rows("int64", 0, 2, WIDTH),
    "input_ids": rows("int64", 0, 3, 12),
    "input_ids_len": rows("int64", 0, 12),
    "pre_ids": rows("int64", 0, 3, 16),
    "max_dec_len": rows("int64", 6, 20),
    "stop_seqs": rows("int64", 0, 2, 2, 7),
    "stop_seqs_len": rows("int32", -1, 7, 2),
    "accept_num": rows("int32", 0, WIDTH),
    "seq_lens_encoder": sometimes("int32", 11),
    "not_need_stop": ("bool", [1], (0, 1)),
    "stop_nums": ("int64", [1], (0, 9)),
    "output_cum_offsets": lambda _, n: np.arange(n["batch"], dtype=np.int32) * (MAX_SEQ_LEN - WIDTH),
    "output_padding_offset": lambda _, n: (
        np.arange(n["batch"] * WIDTH, dtype=np.int32) // WIDTH * (MAX_SEQ_LEN - WIDTH)
    ),
    "inter_next_tokens": packed("int64", 0, 9),
    "verify_tokens": packed("int64", 0, 2, 3),
    "verify_scores": packed("float32", 0, 1, 3),
    "actual_candidate_len": packed("int32", 0, 3),
    "probs": lambda rng, n: (rng.integers(0, 9, (n["batch"] * WIDTH, 7)) / 32).astype(np.float32),
    "top_p": rows("float32", 0, 1),
    **dict.fromkeys(["end_ids", "end_tokens"], ("int64", [2], (2, 9))),
    **dict.fromkeys(["step_idx", "base_model_step_idx"], rows("int64", WIDTH, 11)),
    **dict.fromkeys(["seq_lens_this_time", "base_model_seq_lens_this_time"], rows("int32", 1, WIDTH)),
    **dict.fromkeys(["seq_lens_decoder", "base_model_seq_lens_decoder"], rows("int32", 0, 9)),
    **dict.fromkeys(["draft_token_num", "actual_draft_token_nums"], rows("int32", 0, WIDTH)),
    **dict.fromkeys(
        ["stop_flags", "base_model_stop_flags", "batch_drop", "is_block_step"], sometimes("bool", 1)
    ),
}
ATTRIBUTES = {
    "draft_model_postprocess": {},
    "draft_model_preprocess": {"truncate_first_token": [0, 1]},
    "draft_model_update": {"max_seq_len": [MAX_SEQ_LEN], "substep": [0, 3]},
    "ngram_match": {"max_ngram_size": [3, 1], "max_draft_tokens": [2, 9], "token_budget": [128, 9999]},
    "top_p_candidates": {"candidates_len": [3, 1, 9], "max_seq_len": [MAX_SEQ_LEN]},
    "speculate_verify": {
        "max_seq_len": [MAX_SEQ_LEN],
        "verify_window": [1, 0, 2],
        "benchmark_mode": [0, 0, 0, 1],
        "accept_all_drafts": [0, 0, 0, 1],
    },
    "speculate_update": {},
    "speculate_set_stop_value_multi_seqs": {},
}
SIGNATURES = {
    name: signature
    for domain, name, version, _, signature in _native.operators()
    if (domain, version) == (DOMAIN, 1)
}


def case(name, batch, seed=0):
    rng, arrays = np.random.default_rng(seed), {}
    for key, _ in SIGNATURES[name]["inputs"]:
        if callable(recipe := RECIPES[key]):
            arrays[key] = recipe(rng, {"batch": batch})
        else:
            shape = [batch if axis == "batch" else axis for axis in recipe[1]]
            arrays[key] = rng.integers(*recipe[2], shape, endpoint=True).astype(recipe[0])
    return arrays, {key: values[seed % len(values)] for key, values in ATTRIBUTES[name].items()}


@pytest.mark.parametrize("name", ATTRIBUTES)
@pytest.mark.parametrize(("seed", "batch"), [*enumerate([70, 40, 200, 7, 1, 0])])
def test_equals_a_plain_loop(name, seed, batch):
    arrays, attributes = case(name, batch, seed)
    after = {key: array.copy() for key, array in arrays.items()}
    results = getattr(loops, name)(*after.values(), **attributes) or ()
    expected = (*results, *(after[key] for key in SIGNATURES[name]["outputs"][len(results) :]))
    check_op(name, list(arrays.values()), expected, domain=DOMAIN, opset=1, **attributes)


def test_verify_draws_by_the_scores():
    arrays, attributes = case("speculate_verify", 6000)
    arrays["verify_tokens"][:], arrays["verify_scores"][:] = [20, 21, 22], [0.3, 0.1, 0.6]
    arrays["actual_candidate_len"][:], arrays["max_dec_len"][:] = 2, 99
    arrays["stop_flags"][:] = arrays["is_block_step"][:] = False
    options = {"domain": DOMAIN, "opset": 1, "outputs": 4, "enable_topp": 1, "seed": 3, **attributes}
    accepted = run(*op_model("speculate_verify", list(arrays.values()), **options))[0]
    assert np.bincount(accepted[:, 0] - 20) / 6000 == pytest.approx([0.75, 0.25], abs=0.02)


def test_a_graph_of_both_versions_is_not_saved_under_one():
    b = tg.Builder()
    b.output("y", speculative.speculate_clear_accept_nums(b.input("x", "int32", [1]), np.int32([0])))
    stored = tg.load(Path(__file__).parents[1] / "stored/0.1.0/speculative.onnx")
    for graph, version in [(b.graph, 2), (stored, 1)]:
        assert (
            onnx.helper.make_opsetid(DOMAIN, version) in onnx.load_from_string(graph.to_bytes()).opset_import
        )
    with pytest.raises(tg.UnsupportedError, match="opset 1, and may mean something else"):
        tg.merge(stored, b.graph).to_bytes()
